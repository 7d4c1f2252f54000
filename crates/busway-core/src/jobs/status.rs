//! A job's status, and the record that holds it.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::backend::deadline::{self, within};
use crate::clock::{Clock, rfc_3339};
use crate::envelope::{Envelope, header};
use crate::gateway::StoreHandle;
use crate::send::names;
use crate::store::{Answer, BrokerError, Record, RecordChange, RecordKey, Scan, Version};

const KIND: &str = "job";
/// The version that a sender writes. A worker expects it, which saves the first attempt a read.
const AS_SENT: Version = 1;
/// How long a status outlasts the time at which a worker should have come to its message.
const KEPT_UNFINISHED: Duration = Duration::from_hours(30 * 24);

/// Where a tracked job stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum JobState {
    /// It has not begun, or it was postponed, replayed or interrupted.
    Waiting,
    /// A handler is running it.
    Running,
    /// An attempt has failed, and another will follow.
    Retrying,
    /// Its handler succeeded.
    Done,
    /// It is a dead letter. A replay makes it wait again.
    Failed,
    /// It was cancelled before it could succeed.
    Cancelled,
    /// It was no longer wanted, or another message with its idempotency key had been handled.
    Skipped,
}

impl JobState {
    /// Whether no further attempt will be made, short of a replay.
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Waiting | Self::Running | Self::Retrying)
    }
}

/// What is known of a tracked job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobStatus {
    /// The id of its message.
    pub id: String,
    /// The command's wire name.
    #[serde(rename = "type")]
    pub message_type: String,
    /// The endpoint that it was sent to.
    pub endpoint: String,
    /// Where it stands.
    pub state: JobState,
    /// The number of its latest attempt, which is 0 before the first.
    pub attempt: u32,
    /// The JSON of what that attempt last gave to `ctx.progress`.
    pub progress: Option<String>,
    /// The JSON of what its handler returned.
    pub result: Option<String>,
    /// The text of its latest failure.
    pub error: Option<String>,
    /// Whether it was cancelled while it ran.
    pub cancelling: bool,
    /// When this last changed.
    #[serde(with = "rfc_3339")]
    pub updated: SystemTime,
    /// When its next attempt falls due. While it runs, when its worker is next to be heard from.
    #[serde(with = "rfc_3339")]
    pub due: SystemTime,
}

impl JobStatus {
    /// The status of a message that no worker has come to.
    pub(super) fn waiting(message: &Envelope, endpoint: &str, now: SystemTime) -> Self {
        Self {
            id: message.id().unwrap_or_default().to_owned(),
            message_type: message.message_type().unwrap_or_default().to_owned(),
            endpoint: endpoint.to_owned(),
            state: JobState::Waiting,
            attempt: 0,
            progress: None,
            result: None,
            error: None,
            cancelling: false,
            updated: now,
            due: now,
        }
    }

    pub(super) fn cancelled(&self) -> Self {
        match self.state {
            JobState::Running => Self { cancelling: true, ..self.clone() },
            _ => Self { state: JobState::Cancelled, ..self.clone() },
        }
    }

    /// The same job, in a state in which it waits for an attempt, unless it has been cancelled.
    pub(super) fn set_back(self, state: JobState, due: SystemTime) -> Self {
        Self { state: if self.cancelling { JobState::Cancelled } else { state }, due, ..self }
    }

    /// A job whose worker has gone silent waits for the broker to deliver it again.
    pub(super) fn seen_at(self, now: SystemTime) -> Self {
        match self.state {
            JobState::Running if self.due < now => self.set_back(JobState::Waiting, now),
            _ => self,
        }
    }

    /// The write that creates its record, and leaves alone one that a worker has written.
    pub(super) fn creation(&self, store: &StoreHandle) -> RecordChange {
        self.write(store, AS_SENT, None).expecting(AS_SENT)
    }

    /// `retention` is given once its message is gone. Until then the record has to wait for that.
    pub(super) fn write(
        &self,
        store: &StoreHandle,
        version: Version,
        retention: Option<Duration>,
    ) -> RecordChange {
        let until_due = self.due.duration_since(self.updated).unwrap_or_default();
        let json = serde_json::to_string(self).expect("a status has only text and numbers");
        RecordChange::write(key(store, &self.id), Record::new(version, json))
            .expiring_in(retention.unwrap_or(until_due + KEPT_UNFINISHED))
    }
}

/// Whether a message is a tracked job. A foreign sender's id may be unfit to name a record.
pub(crate) fn is_tracked(message: &Envelope) -> bool {
    message.headers.get(header::TRACKED) == Some("true")
        && message.id().is_some_and(|id| names::check_key("id", id).is_ok())
}

fn key(store: &StoreHandle, id: &str) -> RecordKey {
    RecordKey::named(KIND, store.bus(), id)
}

/// A job's record, as this process last saw it.
pub(crate) struct Entry<'a> {
    pub(super) store: &'a StoreHandle,
    clock: &'a Clock,
    id: &'a str,
    pub(super) version: Version,
    pub(super) status: Option<JobStatus>,
}

impl<'a> Entry<'a> {
    /// Assumes that the record is as its sender wrote it. A write finds out if it is not.
    pub(super) fn presumed(store: &'a StoreHandle, clock: &'a Clock, id: &'a str) -> Self {
        Self { store, clock, id, version: AS_SENT, status: None }
    }

    /// Gives `None` for an id that no job can have.
    pub(super) async fn read(
        store: &'a StoreHandle,
        clock: &'a Clock,
        id: &'a str,
    ) -> Result<Option<Self>, BrokerError> {
        if names::check_key("id", id).is_err() {
            return Ok(None);
        }
        let mut entry = Self::presumed(store, clock, id);
        entry.refresh().await?;
        Ok(Some(entry))
    }

    pub(super) async fn refresh(&mut self) -> Result<(), BrokerError> {
        let answer = self.store.change(RecordChange::read(key(self.store, self.id))).await?;
        self.learn(answer);
        Ok(())
    }

    /// Writes what `next` makes of the status, if anything, and asks again if another process has
    /// come first.
    pub(super) async fn update(
        &mut self,
        retention: Option<Duration>,
        mut next: impl FnMut(Option<&JobStatus>) -> Option<JobStatus>,
    ) -> Result<(), BrokerError> {
        while let Some(mut status) = next(self.status.as_ref()) {
            status.updated = self.clock.now();
            let version = self.clock.new_id().as_u128();
            let write = status.write(self.store, version, retention).expecting(self.version);
            match self.store.change(write).await? {
                Answer::Made => {
                    (self.version, self.status) = (version, Some(status));
                    break;
                }
                other => self.learn(other),
            }
        }
        Ok(())
    }

    fn learn(&mut self, answer: Answer) {
        let found = answer.found();
        self.version = found.as_ref().map_or(AS_SENT, |record| record.version);
        self.status = found.and_then(|record| serde_json::from_str(&record.value).ok());
    }
}

/// About `max` jobs, and where the next page begins.
pub(crate) async fn page(
    store: &StoreHandle,
    (after, max): (Option<String>, usize),
    now: SystemTime,
) -> Result<(Vec<JobStatus>, Option<String>), BrokerError> {
    let scan = Scan { after, ..Scan::of(KIND, store.bus(), max) };
    let page = within(deadline::CALL, store.backend().scan(&scan)).await?;
    let jobs = page.records.iter().filter_map(|it| serde_json::from_str(&it.record.value).ok());
    Ok((jobs.map(|status: JobStatus| status.seen_at(now)).collect(), page.next))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_whose_worker_is_silent_past_its_lease_no_longer_runs() {
        let due = SystemTime::UNIX_EPOCH + Duration::from_secs(30);
        let running = JobStatus {
            state: JobState::Running,
            ..JobStatus::waiting(&Envelope::default(), "jobs", due)
        };
        let later = due + Duration::from_millis(1);
        assert_eq!(running.clone().seen_at(due).state, JobState::Running);
        assert_eq!(running.cancelled().seen_at(later).state, JobState::Cancelled);
        assert_eq!(running.seen_at(later).state, JobState::Waiting);
    }
}
