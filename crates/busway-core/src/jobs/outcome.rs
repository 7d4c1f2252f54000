//! Records how a delivery of a job ended, before the broker is told.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;

use super::{Entry, JobState, JobStatus, is_tracked, running};
use crate::attempt::{Context, Skipped};
use crate::envelope::{Envelope, header};
use crate::gateway::Gateway;
use crate::send::Sender;
use crate::store::BrokerError;
use crate::transport::Successor;

/// One endpoint's settings for its jobs.
pub(crate) struct Tracker {
    pub(crate) sender: Arc<Sender>,
    pub(crate) endpoint: String,
    pub(crate) lease: Duration,
    /// How long a status is kept after its job has ended.
    pub(crate) retention: Duration,
}

impl Tracker {
    /// For a message that is about to be acknowledged.
    pub(crate) async fn note_success(&self, ctx: &Context) -> Result<(), BrokerError> {
        if !is_tracked(ctx.envelope()) || running::is_recorded(ctx) {
            return Ok(());
        }
        // With no key, only this very message can have left the mark.
        let has_run = ctx.skipped().is_none_or(|why| {
            why == Skipped::Duplicate && ctx.envelope().idempotency_key().is_none()
        });
        let end = |status: JobStatus| {
            let state = match status.state {
                JobState::Done | JobState::Skipped => return None,
                JobState::Cancelled => JobState::Cancelled,
                _ if has_run => JobState::Done,
                _ if status.cancelling => JobState::Cancelled,
                _ => JobState::Skipped,
            };
            Some(JobStatus { state, error: None, ..status })
        };
        self.update(ctx.envelope(), Some(self.retention), end).await
    }

    /// For a message that is about to be retried, postponed or dead-lettered.
    pub(crate) async fn note_failure(
        &self,
        message: &Envelope,
        successor: &Successor,
    ) -> Result<(), BrokerError> {
        let (Successor::Retry { stamp, .. } | Successor::Dead { stamp }) = successor;
        let is_held = |name| stamp.get(name).is_some_and(|value| !value.is_empty());
        // A limit holds a message back before it begins, so nothing has changed.
        if !is_tracked(message) || is_held(header::LINE) || is_held(header::HELD) {
            return Ok(());
        }
        let error = stamp.get(header::ERROR).or(message.headers.get(header::ERROR));
        let now = self.sender.gateway.clock.now();
        let next = |status: JobStatus| {
            if status.state.has_ended() && status.state != JobState::Failed {
                return None;
            }
            let status = JobStatus { error: error.map(str::to_owned), ..status };
            Some(match (successor, error) {
                (Successor::Dead { .. }, _) => {
                    JobStatus { state: JobState::Failed, cancelling: false, ..status }
                }
                (Successor::Retry { after, .. }, Some(_)) => {
                    status.set_back(JobState::Retrying, now + *after)
                }
                (Successor::Retry { after, .. }, None) => {
                    status.set_back(JobState::Waiting, now + *after)
                }
            })
        };
        let is_dead = matches!(successor, Successor::Dead { .. });
        self.update(message, is_dead.then_some(self.retention), next).await
    }

    async fn update(
        &self,
        message: &Envelope,
        retention: Option<Duration>,
        next: impl Fn(JobStatus) -> Option<JobStatus>,
    ) -> Result<(), BrokerError> {
        let Gateway { store: Some(store), clock, .. } = &self.sender.gateway else { return Ok(()) };
        let mut entry = Entry::presumed(store, clock, message.id().unwrap_or_default());
        entry.refresh().await?;
        let waiting = || JobStatus::waiting(message, &self.endpoint, clock.now());
        entry.update(retention, |status| next(status.map_or_else(waiting, Clone::clone))).await
    }
}

/// Makes the failed jobs among these dead letters wait again.
pub(crate) async fn note_replayed(
    gateway: &Gateway,
    letters: &[&Envelope],
) -> Result<(), BrokerError> {
    let Gateway { store: Some(store), clock, .. } = gateway else { return Ok(()) };
    let revive = |status: Option<&JobStatus>| {
        let failed = status.filter(|status| status.state == JobState::Failed)?;
        Some(JobStatus { error: None, ..failed.clone() }.set_back(JobState::Waiting, clock.now()))
    };
    let mut each = Vec::new();
    for letter in letters.iter().filter(|letter| is_tracked(letter)) {
        let mut entry = Entry::presumed(store, clock, letter.id().unwrap_or_default());
        each.push(async move {
            entry.refresh().await?;
            entry.update(None, revive).await
        });
    }
    try_join_all(each).await.map(drop)
}
