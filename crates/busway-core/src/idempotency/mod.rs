//! Skips a message that its handler has completed before.

mod precedence;

use std::pin::pin;
use std::time::Duration;

use futures_util::future::poll_immediate;

use crate::attempt::{Context, Skipped, Step};
use crate::consumer::Activity;
use crate::error::BoxError;
use crate::failure::{Failure, try_again_soon};
use crate::gateway::{Claim, ClaimState};
use precedence::Precedence;

/// Which messages are marked, and how long a claim lasts unless it is renewed.
#[derive(Clone, Copy)]
pub(crate) struct Marking {
    /// Whether to mark every message, and not only those with an idempotency key.
    pub(crate) every_message: bool,
    pub(crate) lease: Duration,
}

/// Runs the handler under a claim in the store, and skips a message that it has completed.
pub(crate) struct Idempotency<S> {
    marking: Option<Marking>,
    next: S,
}

impl<S: Step> Idempotency<S> {
    pub(crate) fn new(marking: Option<Marking>, next: S) -> Self {
        Self { marking, next }
    }

    async fn run_once(&self, ctx: &Context, lease: Duration) -> Result<(), Failure> {
        let (gateway, retention) = (&ctx.site().sender.gateway, ctx.site().keep_marks);
        let store = gateway.store("a message with an idempotency key").map_err(BoxError::from)?;
        let mut claim = Claim::new(store, ctx.mark_key(), ctx.clock().new_id());
        let precedence = Precedence::of(ctx, store);
        let aside = ctx.site().permits.before_handler();
        let (state, comes_first) = tokio::join!(claim.take(lease), precedence.take(lease));
        drop(aside);
        ctx.site().status.report(Activity::Store, state.as_ref().err());
        match (state.map_err(try_again_soon)?, comes_first.map_err(try_again_soon)?) {
            (ClaimState::Claimed, true) => {}
            (ClaimState::Done, _) => {
                precedence.end();
                ctx.skip(Skipped::Duplicate);
                return Ok(());
            }
            // The other attempt may yet fail, so this delivery must not be acknowledged.
            _ => return Err(try_again_soon("another attempt has the message's claim").into()),
        }

        let mut attempt = pin!(self.next.run(ctx));
        let result = match poll_immediate(attempt.as_mut()).await {
            Some(result) => result,
            None => tokio::select! {
                biased;
                result = attempt => result,
                () = claim.keep(lease) => Err(try_again_soon("the message's claim was lost").into()),
            },
        };

        let _aside = ctx.site().permits.after_handler();
        let completed = result.is_ok() && ctx.skipped().is_none();
        let written =
            if completed { claim.complete(retention).await } else { claim.free().await.map(drop) };
        precedence.end();
        if let Err(error) = written {
            // Failing the attempt would rerun the handler, which is what the mark should prevent.
            tracing::warn!(%error, "the message's mark could not be written");
        }
        result
    }
}

impl<S: Step> Step for Idempotency<S> {
    async fn run(&self, ctx: &Context) -> Result<(), Failure> {
        match self.marking {
            Some(marking)
                if marking.every_message || ctx.envelope().idempotency_key().is_some() =>
            {
                Box::pin(self.run_once(ctx, marking.lease)).await
            }
            _ => self.next.run(ctx).await,
        }
    }
}
