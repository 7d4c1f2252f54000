//! The JSON that the page asks for, and the changes that it can make.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use busway_core::admin::{Action, Admin};
use busway_core::store::Scheduled;
use serde::Deserialize;
use serde_json::{Value, json};

use super::counts::{Counter, Point};
use super::groups::Sample;
use super::lists;
use super::passes::{Passes, Progress, Selection};
use crate::names;
use crate::problem::{Kind, Problem};

pub(super) struct Api {
    pub(super) admin: Admin,
    passes: Arc<Passes>,
    counter: Arc<Counter>,
    read_only: bool,
}

pub(super) type Shared = State<Arc<Api>>;
pub(super) type Answer<T> = Result<Json<T>, Problem>;

pub(super) fn routes(admin: Admin, passes: Arc<Passes>, read_only: bool) -> Router {
    let change = |route| match read_only {
        true => post(async || (StatusCode::FORBIDDEN, "this dashboard is read-only")),
        false => route,
    };
    let pass = |action| change(post(move |api, selection| change_letters(api, selection, action)));
    let counter = Counter::new(admin.clone(), Arc::clone(&passes));
    Router::new()
        .route("/api/overview", get(overview))
        .route("/api/series", get(series))
        .route("/api/dead", get(dead_letters))
        .route("/api/jobs", get(lists::jobs))
        .route("/api/keys", get(lists::keys))
        .route("/api/saga", get(lists::saga))
        .route("/api/sagas", get(lists::sagas))
        .route("/api/scheduled", get(lists::scheduled))
        .route("/api/schedules", get(lists::schedules))
        .route("/api/trace", get(lists::trace))
        .route("/api/under-key", get(lists::under_key))
        .route("/api/waiting", get(lists::waiting))
        .route("/api/workers", get(lists::workers))
        .route("/api/replay", pass(Action::Replay))
        .route("/api/purge", pass(Action::Purge))
        .route("/api/edit", change(post(edit)))
        .route("/api/stop", change(post(stop)))
        .route("/api/pause", change(post(pause)))
        .route("/api/cancel", change(post(cancel)))
        .route("/api/run-now", change(post(run_now)))
        .route("/api/cancel-job", change(post(cancel_job)))
        .route("/api/unschedule", change(post(unschedule)))
        .with_state(Arc::new(Api { admin, passes, counter, read_only }))
}

async fn overview(State(api): Shared) -> Answer<Value> {
    let mut overview = json!(api.counter.counts().await?);
    overview["pass"] = json!(api.passes.current());
    overview["read_only"] = api.read_only.into();
    Ok(Json(overview))
}

async fn series(State(api): Shared) -> Json<Vec<Point>> {
    Json(api.counter.series())
}

#[derive(Deserialize)]
struct Source {
    endpoint: Option<String>,
    #[serde(default)]
    search: String,
    #[serde(default)]
    skip: usize,
}

async fn dead_letters(State(api): Shared, Query(source): Query<Source>) -> Answer<Sample> {
    let selection = Selection::page(source.endpoint, source.search, source.skip);
    Ok(Json(Arc::clone(&api.passes).sample(api.admin.clone(), selection).await?))
}

async fn change_letters(
    State(api): Shared,
    Json(selection): Json<Selection>,
    action: Action,
) -> Answer<Progress> {
    let done = Arc::clone(&api.passes).change(api.admin.clone(), selection, action).await;
    api.counter.forget().await;
    done.map(Json)
}

#[derive(Deserialize)]
struct Edit {
    endpoint: Option<String>,
    id: String,
    handler: Option<String>,
    body: String,
}

async fn edit(State(api): Shared, Json(edit): Json<Edit>) -> Answer<bool> {
    let Edit { endpoint, id, handler, body } = edit;
    let letters = endpoint.map_or_else(|| api.admin.parked(), |it| api.admin.dead_letters(it));
    let letter = letters.id(id).filter(move |letter| letter.handler() == handler.as_deref());
    let _turn = api.passes.take_turn().await?;
    let was_there = letter.replay_edited(body.into()).await?;
    api.counter.forget().await;
    Ok(Json(was_there))
}

async fn stop(State(api): Shared) -> Json<()> {
    api.passes.stop().await;
    Json(())
}

#[derive(Deserialize)]
struct Pause {
    endpoint: String,
    /// One of its keys, in place of the whole endpoint.
    key: Option<String>,
    paused: bool,
}

async fn pause(State(api): Shared, Json(pause): Json<Pause>) -> Answer<()> {
    let Pause { endpoint, key, paused } = pause;
    names::find_endpoint(&api.admin, &endpoint).await?;
    match key {
        Some(key) => api.admin.set_key_paused(&endpoint, &key, paused).await?,
        None => api.admin.set_paused(&endpoint, paused).await?,
    }
    api.counter.forget().await;
    Ok(Json(()))
}

/// A scheduled message, as the operator was shown it.
#[derive(Deserialize)]
struct Shown {
    key: String,
    id: Option<String>,
}

impl Shown {
    /// The message, unless it has left. One that has taken its key since is not to be touched.
    async fn find(&self, admin: &Admin) -> Result<Option<Scheduled>, Problem> {
        let waiting = admin.scheduled_under(&self.key).await?;
        if waiting.as_ref().is_some_and(|it| it.envelope.id() != self.id.as_deref()) {
            let key = &self.key;
            return Err(Kind::BadInput.because(format_args!(
                "A newer message now waits under {key}, so nothing was changed."
            )));
        }
        Ok(waiting)
    }
}

async fn cancel(State(api): Shared, Json(shown): Json<Shown>) -> Answer<bool> {
    Ok(Json(shown.find(&api.admin).await?.is_some() && api.admin.cancel(shown.key).await?))
}

async fn run_now(State(api): Shared, Json(shown): Json<Shown>) -> Answer<bool> {
    let Some(message) = shown.find(&api.admin).await? else { return Ok(Json(false)) };
    api.admin.run_now(message).await?;
    Ok(Json(true))
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

async fn cancel_job(State(api): Shared, Json(Named { name }): Json<Named>) -> Answer<bool> {
    Ok(Json(api.admin.job(name).cancel().await?))
}

async fn unschedule(State(api): Shared, Json(Named { name }): Json<Named>) -> Answer<bool> {
    Ok(Json(api.admin.unschedule(name).await?))
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = match self.kind {
            Kind::BadInput => StatusCode::BAD_REQUEST,
            Kind::NotFound => StatusCode::NOT_FOUND,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, self.to_string()).into_response()
    }
}
