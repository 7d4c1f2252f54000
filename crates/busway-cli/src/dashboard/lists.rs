//! The lists of what the store holds. Each can be searched, and is read a page at a time.

use std::time::Duration;

use axum::Json;
use axum::extract::{Query, State};
use busway_core::error::Error;
use busway_core::history::Trace;
use busway_core::jobs::JobStatus;
use busway_core::roster::RunningWorker;
use busway_core::store::Scheduled;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::api::{Answer, Shared};
use super::groups::{abridge, abridge_body};
use crate::view::{self, Search, indent};

const PAGE: usize = 100;
/// How far one request searches. The page that it gives says where to go on.
const SEARCHED_ROWS: usize = 10_000;
const SEARCH_TIME: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
pub(super) struct Wanted {
    #[serde(default)]
    search: String,
    /// The previous page's `next`.
    after: Option<String>,
    #[serde(default)]
    endpoint: String,
}

#[derive(Serialize)]
pub(super) struct Page<T> {
    rows: Vec<T>,
    next: Option<String>,
    /// Whether the bus has a store that keeps such things.
    available: bool,
}

impl Wanted {
    fn skipped(&self) -> usize {
        self.after.as_ref().and_then(|after| after.parse::<u32>().ok()).unwrap_or(0) as usize
    }

    /// How many rows to read from the front of a list. The last only shows that there are more.
    fn reach(&self) -> usize {
        self.skipped() + 1 + if self.search.trim().is_empty() { PAGE } else { SEARCHED_ROWS }
    }

    fn page<T: Serialize>(&self, front: Result<Vec<impl Into<T>>, Error>) -> Answer<Page<T>> {
        let Some(front) = if_kept(front)? else { return Page::unavailable() };
        let (search, mut rows, mut next) = (Search::new(&self.search), Vec::new(), None);
        for (place, row) in front.into_iter().enumerate().skip(self.skipped()) {
            if rows.len() == PAGE || place + 1 == self.reach() {
                next = Some(place.to_string());
                break;
            }
            rows.extend(Some(row.into()).filter(|row| search.finds(row)));
        }
        Ok(Json(Page { rows, next, available: true }))
    }

    fn page_of_messages(
        &self,
        front: Result<Vec<Scheduled>, Error>,
    ) -> Answer<Page<view::Waiting>> {
        let mut page = self.page::<view::Waiting>(front)?;
        page.rows.iter_mut().for_each(|waiting| abridge_body(&mut waiting.message.body));
        Ok(page)
    }
}

impl<T> Page<T> {
    fn unavailable() -> Answer<Self> {
        Ok(Json(Self { rows: Vec::new(), next: None, available: false }))
    }
}

fn if_kept<T>(found: Result<T, Error>) -> Result<Option<T>, Error> {
    match found {
        Err(Error::NeedsStore(_) | Error::NeedsTransactions(_)) => Ok(None),
        found => found.map(Some),
    }
}

pub(super) async fn scheduled(
    State(api): Shared,
    Query(wanted): Query<Wanted>,
) -> Answer<Page<view::Waiting>> {
    let found = match api.admin.scheduled_under(wanted.search.trim()).await {
        Ok(Some(exact)) => Ok(vec![exact]),
        _ => api.admin.scheduled(wanted.reach()).await,
    };
    wanted.page_of_messages(found)
}

pub(super) async fn waiting(
    State(api): Shared,
    Query(wanted): Query<Wanted>,
) -> Answer<Page<view::Waiting>> {
    wanted.page_of_messages(api.admin.waiting(&wanted.endpoint, wanted.reach()).await)
}

pub(super) async fn sagas(
    State(api): Shared,
    Query(wanted): Query<Wanted>,
) -> Answer<Page<view::Saga>> {
    let mut page: Json<Page<view::Saga>> =
        wanted.page(api.admin.sagas(None, wanted.reach()).await)?;
    page.rows.iter_mut().for_each(|saga| abridge(&mut saga.record));
    Ok(page)
}

#[derive(Deserialize)]
pub(super) struct SagaId {
    name: String,
    key: String,
}

pub(super) async fn saga(State(api): Shared, Query(id): Query<SagaId>) -> Answer<Option<String>> {
    Ok(Json(api.admin.saga(&id.name, &id.key).await?.as_deref().map(indent)))
}

pub(super) async fn schedules(
    State(api): Shared,
    Query(wanted): Query<Wanted>,
) -> Answer<Page<view::Recurring>> {
    wanted.page(api.admin.schedules().await)
}

pub(super) async fn workers(
    State(api): Shared,
    Query(wanted): Query<Wanted>,
) -> Answer<Page<RunningWorker>> {
    wanted.page(api.admin.workers().await)
}

pub(super) async fn keys(
    State(api): Shared,
    Query(wanted): Query<Wanted>,
) -> Answer<Page<view::HeldKey>> {
    wanted.page(api.admin.keys(&wanted.endpoint, wanted.reach()).await)
}

/// The messages that wait under the key that is searched for.
pub(super) async fn under_key(
    State(api): Shared,
    Query(wanted): Query<Wanted>,
) -> Answer<Vec<view::Message>> {
    let waiting = api.admin.peek_key(&wanted.endpoint, &wanted.search, 10).await?;
    let mut messages = Vec::from_iter(waiting.iter().map(view::Message::from));
    messages.iter_mut().for_each(|message| abridge_body(&mut message.body));
    Ok(Json(messages))
}

pub(super) async fn jobs(
    State(api): Shared,
    Query(wanted): Query<Wanted>,
) -> Answer<Page<JobStatus>> {
    let Some(exact) = if_kept(api.admin.job(&wanted.search).status().await)? else {
        return Page::unavailable();
    };
    let (search, began) = (Search::new(&wanted.search), Instant::now());
    let (mut is_over, mut rows, mut next) = (exact.is_some(), Vec::from_iter(exact), wanted.after);
    while !is_over {
        let page = api.admin.jobs(next, PAGE).await?;
        rows.extend(page.jobs.into_iter().filter(|job| search.finds(job)));
        next = page.next;
        is_over = next.is_none() || rows.len() >= PAGE || began.elapsed() > SEARCH_TIME;
    }
    rows.iter_mut().filter_map(|job| job.result.as_mut()).for_each(abridge);
    Ok(Json(Page { rows, next, available: true }))
}

pub(super) async fn trace(
    State(api): Shared,
    Query(wanted): Query<Wanted>,
) -> Answer<Option<Trace>> {
    Ok(Json(if_kept(api.admin.trace(wanted.search.trim()).await)?))
}
