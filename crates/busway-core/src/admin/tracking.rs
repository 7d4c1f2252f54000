//! Jobs, history and workers.

use std::fmt::Display;

use super::Admin;
use crate::error::Error;
use crate::history::{self, Trace};
use crate::jobs::{self, Job, JobStatus};
use crate::roster::{self, RunningWorker};

/// Some of a bus's tracked jobs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobPage {
    /// The jobs. A page may be short or empty, and still not be the last.
    pub jobs: Vec<JobStatus>,
    /// What to give as `after` for the next page, unless this is the last.
    pub next: Option<String>,
}

impl Admin {
    /// The tracked job that has this id.
    pub fn job(&self, id: impl Display) -> Job {
        Job::new(&self.0, id.to_string())
    }

    /// About `max` tracked jobs, in the store's own order.
    pub async fn jobs(&self, after: Option<String>, max: usize) -> Result<JobPage, Error> {
        let (store, now) = (self.0.gateway.store("listing jobs")?, self.0.gateway.clock.now());
        let (jobs, next) = jobs::page(store, (after, max), now).await?;
        Ok(JobPage { jobs, next })
    }

    /// The [history](crate::bus::BusBuilder::history) of each conversation in which a message has
    /// `term` as its id, correlation id, partition key or idempotency key.
    pub async fn trace(&self, term: &str) -> Result<Trace, Error> {
        Ok(history::search(self.0.gateway.store("searching the history")?, term).await?)
    }

    /// The workers that are running. One that has crashed is listed for up to 20 s more.
    pub async fn workers(&self) -> Result<Vec<RunningWorker>, Error> {
        Ok(roster::list(self.0.gateway.store("listing workers")?).await?)
    }
}
