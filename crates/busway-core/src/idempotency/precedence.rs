//! Which of several messages with one idempotency key runs again after a crash.
//!
//! The ids of what a handler sends derive from its message's id. If a worker dies after sending,
//! only that same message repeats those ids, so that they are recognised downstream. Another with
//! the key must therefore wait for it. A second claim sees to that: its owner is the message and
//! not the attempt, and it outlasts a crash.

use std::time::Duration;

use uuid::Uuid;

use crate::gateway::StoreGateway;
use crate::handler::Context;
use crate::store::{MarkAction, MarkChange, MarkState};
use crate::transport::BrokerError;

/// How many leases the others wait for a message that does not come back.
const LEASES: u32 = 10;

pub(crate) struct Precedence<'a> {
    store: &'a StoreGateway,
    /// The claim's key and owner. A message with no idempotency key has no rivals, and needs none.
    claim: Option<(Uuid, Uuid)>,
}

impl<'a> Precedence<'a> {
    pub(crate) fn of(ctx: &Context, store: &'a StoreGateway) -> Self {
        let claim = ctx.envelope().idempotency_key().map(|_| {
            let key = Uuid::new_v5(&ctx.mark_key(), b"precedence");
            (key, Uuid::new_v5(&key, ctx.id().as_bytes()))
        });
        Self { store, claim }
    }

    /// Says whether no other message with the key has begun and not ended.
    pub(crate) async fn take(&self, lease: Duration) -> Result<bool, BrokerError> {
        let Some((key, owner)) = self.claim else { return Ok(true) };
        let action = MarkAction::Claim(lease * LEASES);
        Ok(self.store.mark(MarkChange { key, owner, action }).await? != MarkState::Busy)
    }

    /// Lets the others go on, without waiting for the store.
    pub(crate) fn end(self) {
        if let Some((key, owner)) = self.claim {
            drop(self.store.mark(MarkChange { key, owner, action: MarkAction::Free }));
        }
    }
}
