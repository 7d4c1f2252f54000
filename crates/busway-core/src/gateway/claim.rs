use std::time::Duration;

use uuid::Uuid;

use super::StoreGateway;
use crate::store::{MarkAction, MarkChange, MarkState};
use crate::transport::BrokerError;

/// One owner's claim on a mark. Dropping it frees the claim, without waiting for that to run out.
pub(crate) struct Claim<'a> {
    store: &'a StoreGateway,
    key: Uuid,
    owner: Uuid,
    maybe_held: bool,
}

impl<'a> Claim<'a> {
    pub(crate) fn new(store: &'a StoreGateway, key: Uuid, owner: Uuid) -> Self {
        Self { store, key, owner, maybe_held: false }
    }

    pub(crate) async fn take(&mut self, lease: Duration) -> Result<MarkState, BrokerError> {
        self.maybe_held = true;
        let state = self.change(MarkAction::Claim(lease)).await?;
        self.maybe_held = state == MarkState::Claimed;
        Ok(state)
    }

    /// Renews the claim, and returns only when it can no longer be counted on.
    pub(crate) async fn keep(&self, lease: Duration) {
        let renew = async || {
            loop {
                if let Ok(state) = self.change(MarkAction::Claim(lease)).await {
                    return state;
                }
                tokio::time::sleep(lease / 30).await;
            }
        };
        loop {
            // If blocked threads make this sleep outlast the claim, it is taken again if it can be.
            tokio::time::sleep(lease / 3).await;
            if tokio::time::timeout(lease * 2 / 3, renew()).await != Ok(MarkState::Claimed) {
                return;
            }
        }
    }

    pub(crate) async fn complete(mut self, retention: Duration) -> Result<(), BrokerError> {
        self.maybe_held = false;
        self.change(MarkAction::Complete(retention)).await.map(drop)
    }

    pub(crate) async fn free(mut self) -> Result<(), BrokerError> {
        self.maybe_held = false;
        self.change(MarkAction::Free).await.map(drop)
    }

    fn change(&self, action: MarkAction) -> impl Future<Output = Result<MarkState, BrokerError>> {
        self.store.mark(MarkChange { key: self.key, owner: self.owner, action })
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if self.maybe_held {
            drop(self.change(MarkAction::Free));
        }
    }
}
