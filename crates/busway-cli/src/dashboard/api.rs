//! The JSON that the page asks for.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use busway_core::admin::{Action, Admin};
use busway_core::error::Error;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::groups::{Sample, abridge, abridge_body};
use super::passes::{Passes, Progress, Selection};
use crate::problem::{Kind, Problem};
use crate::{names, view};

/// How long one count of the queues serves every open page.
const FRESH_FOR: Duration = Duration::from_secs(1);
const MOST_ROWS: usize = 200;

struct Api {
    admin: Admin,
    passes: Arc<Passes>,
    read_only: bool,
    counted: Mutex<Option<(Instant, Counts)>>,
}

type Counts = Result<Vec<view::Endpoint>, Problem>;
type Shared = State<Arc<Api>>;
type Answer<T> = Result<Json<T>, Problem>;

pub(super) fn routes(admin: Admin, passes: Arc<Passes>, read_only: bool) -> Router {
    let change = |route| match read_only {
        true => post(async || (StatusCode::FORBIDDEN, "this dashboard is read-only")),
        false => route,
    };
    let pass = |action| change(post(move |api, selection| change_letters(api, selection, action)));
    Router::new()
        .route("/api/overview", get(overview))
        .route("/api/dead", get(dead_letters))
        .route("/api/scheduled", get(scheduled))
        .route("/api/sagas", get(sagas))
        .route("/api/replay", pass(Action::Replay))
        .route("/api/purge", pass(Action::Purge))
        .route("/api/stop", change(post(stop)))
        .route("/api/pause", change(post(pause)))
        .route("/api/cancel", change(post(cancel)))
        .with_state(Arc::new(Api { admin, passes, read_only, counted: Mutex::default() }))
}

impl Api {
    async fn counts(&self) -> Counts {
        let mut counted = self.counted.lock().await;
        if let Some((_, counts)) = counted.as_ref().filter(|(at, _)| at.elapsed() < FRESH_FOR) {
            return counts.clone();
        }
        let pass = self.passes.current();
        let status = self.admin.status().await.map_err(Problem::from);
        let mut counts: Counts = status.map(|all| all.into_iter().map(Into::into).collect());
        // RabbitMQ does not count the letters that a pass holds.
        if let (Ok(endpoints), Some(pass)) = (&mut counts, self.passes.current().or(pass)) {
            let is_read = |it: &&mut view::Endpoint| pass.endpoint.as_ref() == Some(&it.name);
            endpoints.iter_mut().filter(is_read).for_each(|it| it.dead = pass.left());
        }
        *counted = Some((Instant::now(), counts.clone()));
        counts
    }

    async fn forget_counts(&self) {
        *self.counted.lock().await = None;
    }
}

async fn overview(State(api): Shared) -> Answer<Value> {
    let (endpoints, pass) = (api.counts().await?, api.passes.current());
    Ok(Json(json!({"endpoints": endpoints, "pass": pass, "read_only": api.read_only})))
}

#[derive(Deserialize)]
struct Source {
    endpoint: Option<String>,
}

async fn dead_letters(State(api): Shared, Query(source): Query<Source>) -> Answer<Sample> {
    Ok(Json(Arc::clone(&api.passes).sample(api.admin.clone(), source.endpoint).await?))
}

async fn change_letters(
    State(api): Shared,
    Json(selection): Json<Selection>,
    action: Action,
) -> Answer<Progress> {
    let done = Arc::clone(&api.passes).change(api.admin.clone(), selection, action).await;
    api.forget_counts().await;
    done.map(Json)
}

async fn stop(State(api): Shared) -> Json<()> {
    api.passes.stop().await;
    Json(())
}

#[derive(Serialize)]
struct Rows<T> {
    rows: Vec<T>,
    more: bool,
    /// Whether the bus has a store that keeps such things.
    available: bool,
}

impl<T> Rows<T> {
    fn of<S: Into<T>>(found: Result<Vec<S>, Error>, fit: impl FnMut(&mut T)) -> Answer<Self> {
        let available = !matches!(found, Err(Error::NeedsStore(_) | Error::NeedsTransactions(_)));
        let found = if available { found? } else { Vec::new() };
        let more = found.len() > MOST_ROWS;
        let mut rows: Vec<_> = found.into_iter().take(MOST_ROWS).map(Into::into).collect();
        rows.iter_mut().for_each(fit);
        Ok(Json(Self { rows, more, available }))
    }
}

async fn scheduled(State(api): Shared) -> Answer<Rows<view::Waiting>> {
    let fit = |waiting: &mut view::Waiting| abridge_body(&mut waiting.message.body);
    Rows::of(api.admin.scheduled(MOST_ROWS + 1).await, fit)
}

async fn sagas(State(api): Shared) -> Answer<Rows<view::Saga>> {
    let fit = |saga: &mut view::Saga| abridge(&mut saga.record);
    Rows::of(api.admin.sagas(None, MOST_ROWS + 1).await, fit)
}

#[derive(Deserialize)]
struct Pause {
    endpoint: String,
    paused: bool,
}

async fn pause(State(api): Shared, Json(Pause { endpoint, paused }): Json<Pause>) -> Answer<()> {
    names::find_endpoint(&api.admin, &endpoint).await?;
    api.admin.set_paused(&endpoint, paused).await?;
    api.forget_counts().await;
    Ok(Json(()))
}

#[derive(Deserialize)]
struct Cancel {
    key: String,
}

async fn cancel(State(api): Shared, Json(Cancel { key }): Json<Cancel>) -> Answer<bool> {
    Ok(Json(api.admin.cancel(key).await?))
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
