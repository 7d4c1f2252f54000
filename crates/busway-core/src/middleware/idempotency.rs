use std::pin::pin;
use std::sync::Once;
use std::time::Duration;

use futures_util::future::poll_immediate;
use uuid::Uuid;

use super::Step;
use crate::error::BoxError;
use crate::failure::{Failure, postpone};
use crate::gateway::StoreGateway;
use crate::handler::{Context, Skipped};
use crate::store::{MarkAction, MarkChange, MarkState};
use crate::transport::BrokerError;

/// Which messages are marked, and for how long.
#[derive(Clone, Copy)]
pub(crate) struct Marking {
    /// Whether to mark every message, and not only those with an idempotency key.
    pub(crate) every_message: bool,
    pub(crate) lease: Duration,
    pub(crate) retention: Duration,
}

/// Runs the handler under a claim in the store, and skips a message that it has completed.
pub(crate) struct Idempotency<S> {
    marking: Option<Marking>,
    first_mark: Once,
    next: S,
}

impl<S: Step> Idempotency<S> {
    pub(super) fn new(marking: Option<Marking>, next: S) -> Self {
        Self { marking, first_mark: Once::new(), next }
    }

    async fn run_once(&self, ctx: &Context, marking: Marking) -> Result<(), Failure> {
        let gateway = &ctx.site().sender.gateway;
        let store = gateway.store("a message with an idempotency key").map_err(BoxError::from)?;
        self.first_mark.call_once(|| store.expect_marks(marking.retention));
        let owner = gateway.clock.new_id();
        let mut claim = Claim { store, key: ctx.mark_key(), owner, held: true };
        match claim.change(MarkAction::Claim(marking.lease)).await {
            Ok(MarkState::Claimed) => {}
            Ok(MarkState::Done) => {
                claim.held = false;
                ctx.skip(Skipped::Duplicate);
                return Ok(());
            }
            // The other attempt may yet fail, so this delivery must not be acknowledged.
            Ok(MarkState::Busy) => {
                claim.held = false;
                return Err(postpone("another attempt has the message's claim").into());
            }
            Err(error) => return Err(postpone(error).into()),
        }

        let mut attempt = pin!(self.next.run(ctx));
        let result = match poll_immediate(attempt.as_mut()).await {
            Some(result) => result,
            None => tokio::select! {
                biased;
                result = attempt => result,
                () = claim.keep(marking.lease) => Err(postpone("the message's claim was lost").into()),
            },
        };

        let completed = result.is_ok() && ctx.skipped().is_none();
        let action =
            if completed { MarkAction::Complete(marking.retention) } else { MarkAction::Free };
        claim.held = false;
        if let Err(error) = claim.change(action).await {
            // Failing the attempt now would make certain the second run that a mark is to prevent.
            tracing::warn!(%error, "the message's mark could not be written");
        }
        result
    }
}

impl<S: Step> Step for Idempotency<S> {
    async fn run(&self, ctx: &Context) -> Result<(), Failure> {
        match self.marking {
            Some(marking) if marking.every_message || ctx.senders_key().is_some() => {
                Box::pin(self.run_once(ctx, marking)).await
            }
            _ => self.next.run(ctx).await,
        }
    }
}

struct Claim<'a> {
    store: &'a StoreGateway,
    key: Uuid,
    owner: Uuid,
    held: bool,
}

impl Claim<'_> {
    fn change(&self, action: MarkAction) -> impl Future<Output = Result<MarkState, BrokerError>> {
        self.store.mark(MarkChange { key: self.key, owner: self.owner, action })
    }

    /// Renews the claim, and returns only when it can no longer be counted on.
    async fn keep(&self, lease: Duration) {
        let renew = async || {
            tokio::time::sleep(lease / 3).await;
            loop {
                if let Ok(state) = self.change(MarkAction::Claim(lease)).await {
                    return state;
                }
                tokio::time::sleep(lease / 30).await;
            }
        };
        while tokio::time::timeout(lease, renew()).await == Ok(MarkState::Claimed) {}
    }
}

/// An attempt that panics or is cancelled frees its claim without waiting for it to run out.
impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if self.held {
            drop(self.change(MarkAction::Free));
        }
    }
}
