//! Which of several messages with one idempotency key runs again after a crash.
//!
//! The ids of what a handler sends derive from its message's id. If a worker dies after sending,
//! only that same message repeats those ids, so that they are recognised downstream. Another
//! message with the key must therefore wait for it. A second claim ensures this: it is owned by the
//! message and not by the attempt, so it outlasts a crash.

use std::time::Duration;

use uuid::Uuid;

use crate::attempt::Context;
use crate::gateway::{Claim, ClaimState, StoreHandle};
use crate::transport::BrokerError;

/// How many leases the others wait for a message that does not come back.
const LEASES: u32 = 10;

/// The second claim, or `None` for a message that has no idempotency key.
pub(crate) struct Precedence<'a>(Option<Claim<'a>>);

impl<'a> Precedence<'a> {
    pub(crate) fn of(ctx: &Context, store: &'a StoreHandle) -> Self {
        Self(ctx.envelope().idempotency_key().map(|_| {
            let key = Uuid::new_v5(&ctx.mark_key(), b"precedence");
            Claim::new(store, key, Uuid::new_v5(&key, ctx.id().as_bytes()))
        }))
    }

    /// Takes the claim, and returns `false` if another message with the key is unfinished.
    pub(crate) async fn take(&self, lease: Duration) -> Result<bool, BrokerError> {
        let Some(claim) = &self.0 else { return Ok(true) };
        Ok(claim.take_until_it_lapses(lease * LEASES).await? != ClaimState::Busy)
    }

    /// Frees the claim, without waiting for the store's answer.
    pub(crate) fn end(self) {
        drop(self.0.map(Claim::free));
    }
}
