//! Counts the queues for every open page, and remembers an hour of those counts.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Once};
use std::time::Duration;

use busway_core::admin::Admin;
use jiff::Timestamp;
use serde::Serialize;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::passes::Passes;
use crate::problem::Problem;
use crate::view::Endpoint;

/// How long one count serves.
const FRESH_FOR: Duration = Duration::from_secs(1);
const BETWEEN_POINTS: Duration = Duration::from_secs(10);
const MOST_POINTS: usize = 360;

pub(super) struct Counter {
    admin: Admin,
    passes: Arc<Passes>,
    latest: Mutex<Option<(Instant, Result<Counts, Problem>)>>,
    series: parking_lot::Mutex<VecDeque<Point>>,
    sampling: Once,
}

#[derive(Clone, Serialize)]
pub(super) struct Counts {
    /// In milliseconds since 1970.
    time: i64,
    endpoints: Vec<Endpoint>,
    /// The messages that wait in the store to go to the broker, and those that it refused.
    scheduled: Option<u64>,
    parked: Option<u64>,
}

#[derive(Clone, Serialize)]
pub(super) struct Point {
    time: i64,
    endpoints: BTreeMap<String, Figures>,
}

#[derive(Clone, Serialize)]
struct Figures {
    ready: Option<u64>,
    in_flight: Option<u64>,
    delayed: Option<u64>,
    dead: Option<u64>,
    done_per_second: Option<f64>,
}

impl Counter {
    pub(super) fn new(admin: Admin, passes: Arc<Passes>) -> Arc<Self> {
        let (latest, series) = Default::default();
        Arc::new(Self { admin, passes, latest, series, sampling: Once::new() })
    }

    pub(super) async fn counts(&self) -> Result<Counts, Problem> {
        let mut latest = self.latest.lock().await;
        if let Some((_, counts)) = latest.as_ref().filter(|(at, _)| at.elapsed() < FRESH_FOR) {
            return counts.clone();
        }
        let counts = self.count().await;
        latest.insert((Instant::now(), counts)).1.clone()
    }

    pub(super) async fn forget(&self) {
        *self.latest.lock().await = None;
    }

    /// The points so far. From the first call on, they are taken whether or not a page is open.
    pub(super) fn series(self: &Arc<Self>) -> Vec<Point> {
        let counter = Arc::downgrade(self);
        let sample = async move {
            while let Some(counter) = counter.upgrade() {
                counter.add_point().await;
                drop(counter);
                tokio::time::sleep(BETWEEN_POINTS).await;
            }
        };
        self.sampling.call_once(|| drop(tokio::spawn(sample)));
        self.series.lock().iter().cloned().collect()
    }

    async fn add_point(&self) {
        let Ok(Counts { time, endpoints, .. }) = self.counts().await else { return };
        let figures =
            |Endpoint { name, ready, in_flight, delayed, dead, done_per_second, .. }| {
                (name, Figures { ready, in_flight, delayed, dead, done_per_second })
            };
        let mut series = self.series.lock();
        if series.len() == MOST_POINTS {
            series.pop_front();
        }
        series.push_back(Point { time, endpoints: endpoints.into_iter().map(figures).collect() });
    }

    async fn count(&self) -> Result<Counts, Problem> {
        let (time, pass) = (Timestamp::now().as_millisecond(), self.passes.current());
        let mut endpoints =
            Vec::from_iter(self.admin.status().await?.into_iter().map(Endpoint::from));
        // RabbitMQ does not count the letters that a pass holds.
        if let Some(pass) = self.passes.current().or(pass) {
            let is_read = |it: &&mut Endpoint| pass.endpoint.as_ref() == Some(&it.name);
            endpoints.iter_mut().filter(is_read).for_each(|it| it.dead = pass.left());
        }
        let stored = match endpoints.iter().any(|it| it.store_error.is_some()) {
            true => None,
            false => self.admin.scheduled_depth().await.ok(),
        };
        let scheduled = stored.map(|depth| depth.ready + depth.delayed.unwrap_or(0));
        Ok(Counts { time, endpoints, scheduled, parked: stored.map(|depth| depth.dead) })
    }
}
