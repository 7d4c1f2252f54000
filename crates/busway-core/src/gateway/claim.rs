//! A claim is a record that expires, whose version says who holds it. When the work that it guards
//! is done, it becomes a mark: a record with a version that no holder has.

use std::time::Duration;

use uuid::Uuid;

use super::StoreHandle;
use crate::store::{Answer, BrokerError, Record, RecordChange, Version};

const DONE: Version = 0;
/// No record has this version, so a write that expects it is made only if there is no record.
const NOBODY: Version = Version::MAX;

/// What came of trying to take a [`Claim`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClaimState {
    /// This owner has the claim.
    Claimed,
    /// Another owner has it.
    Busy,
    /// The work has been done.
    Done,
}

impl From<Answer> for ClaimState {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Made => Self::Claimed,
            Answer::Found(Record { version: DONE, .. }) => Self::Done,
            Answer::Found(_) | Answer::Absent => Self::Busy,
        }
    }
}

/// One owner's claim on a piece of work, which keeps out every other worker until it runs out.
///
/// Dropping it frees the claim. `.idempotent()` holds a claim during each attempt.
#[derive(Debug)]
pub struct Claim<'a> {
    store: &'a StoreHandle,
    key: Uuid,
    owner: Version,
    maybe_held: bool,
}

impl<'a> Claim<'a> {
    /// A claim on `key`, which is not yet taken. Claims with the same `owner` count as one.
    pub fn new(store: &'a StoreHandle, key: Uuid, owner: Uuid) -> Self {
        Self { store, key, owner: owner.as_u128().clamp(DONE + 1, NOBODY - 1), maybe_held: false }
    }

    /// Takes the claim for `lease`, or renews it.
    pub async fn take(&mut self, lease: Duration) -> Result<ClaimState, BrokerError> {
        self.maybe_held = true;
        let state = self.take_until_it_lapses(lease).await?;
        self.maybe_held = state == ClaimState::Claimed;
        Ok(state)
    }

    /// Takes or renews the claim for `lease`, and leaves it to run out: dropping does not free it.
    pub async fn take_until_it_lapses(&self, lease: Duration) -> Result<ClaimState, BrokerError> {
        // The write can be volatile: losing it in a crash is like the claim expiring early.
        let claim = RecordChange::write(self.key, Record::new(self.owner, "")).volatile();
        Ok(self.store.change(claim.expecting(self.owner).expiring_in(lease)).await?.into())
    }

    /// Keeps renewing the claim, and returns only when it can no longer be counted on.
    pub async fn keep(&self, lease: Duration) {
        let renew = async || {
            loop {
                if let Ok(state) = self.take_until_it_lapses(lease).await {
                    return state;
                }
                tokio::time::sleep(lease / 30).await;
            }
        };
        loop {
            // If blocked threads make this sleep outlast the claim, it is taken again if it can be.
            tokio::time::sleep(lease / 3).await;
            if tokio::time::timeout(lease * 2 / 3, renew()).await != Ok(ClaimState::Claimed) {
                return;
            }
        }
    }

    /// Records that the work is done, whoever has the claim by now, and keeps that for `retention`.
    pub async fn complete(mut self, retention: Duration) -> Result<(), BrokerError> {
        self.maybe_held = false;
        self.store.change(mark(self.key, retention)).await.map(drop)
    }

    /// Lets another owner take the claim. It is freed even if the future is dropped.
    pub fn free(mut self) -> impl Future<Output = Result<Answer, BrokerError>> + use<> {
        self.maybe_held = false;
        self.delete()
    }

    fn delete(&self) -> impl Future<Output = Result<Answer, BrokerError>> + use<> {
        self.store.change(RecordChange::delete(self.key).expecting(self.owner))
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if self.maybe_held {
            drop(self.delete());
        }
    }
}

/// Marks work as done unless it is claimed or done already. Inside a transaction, this stands for
/// both taking a claim and completing it.
pub(crate) fn mark_if_unclaimed(key: Uuid, retention: Duration) -> RecordChange {
    mark(key, retention).expecting(NOBODY)
}

fn mark(key: Uuid, retention: Duration) -> RecordChange {
    RecordChange::write(key, Record::new(DONE, "")).expiring_in(retention)
}
