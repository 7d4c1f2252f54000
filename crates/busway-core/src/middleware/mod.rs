//! The steps around a handler, one to a file.
//!
//! They are stacked as tower layers. Unlike a tower `Service`, a step is shared and its future
//! has no name, so the whole stack runs without a lock or an allocation of its own.

mod catch_panic;
mod commit;
mod expiry;
mod idempotency;
mod outbox;
mod retry;
mod timeout;
mod trace;

use std::time::Duration;

use futures_util::future::Either;
use tower::ServiceBuilder;

use crate::failure::Failure;
use crate::handler::{Context, Next, Site};

use catch_panic::CatchPanic;
use commit::Commit;
use expiry::Expiry;
use idempotency::Idempotency;
pub(crate) use idempotency::Marking;
use outbox::SendOutbox;
use retry::Retry;
pub(crate) use retry::{Policy, Role, Verdict};
use timeout::Timeout;
use trace::Trace;

/// One step around a handler.
pub(crate) trait Step<Output = Result<(), Failure>>: Send + Sync + 'static {
    fn run(&self, ctx: &Context) -> impl Future<Output = Output> + Send;
}

/// Every step, outermost first, around users' layers and the handler.
pub(crate) type Stack = Trace<Retry<CatchPanic<Expiry<Effects<Timeout<Next>>>>>>;

pub(crate) fn stack(
    site: &Site,
    policy: Policy,
    marking: Option<Marking>,
    timeout: Duration,
    handler: Next,
) -> Stack {
    // An expired message still has its `on_exhausted` run.
    let expires = policy.role != Role::Reaction;
    ServiceBuilder::new()
        .layer_fn(|next| Trace::new(site, next))
        .layer_fn(|next| Retry { policy: policy.clone(), next })
        .layer_fn(|next| CatchPanic { next })
        .layer_fn(|next| Expiry { expires, next })
        .layer_fn(|next| {
            if site.transactional {
                Effects::Together(Commit { next })
            } else {
                Effects::InTurn(Idempotency::new(marking, SendOutbox { patience: timeout, next }))
            }
        })
        .layer_fn(|next| Timeout { limit: timeout, next })
        .service(handler)
}

/// How a successful attempt's sends and its mark are stored.
pub(crate) enum Effects<S> {
    /// Send, and then mark.
    InTurn(Idempotency<SendOutbox<S>>),
    /// In the attempt's transaction.
    Together(Commit<S>),
}

impl<S: Step> Step for Effects<S> {
    fn run(&self, ctx: &Context) -> impl Future<Output = Result<(), Failure>> + Send {
        match self {
            Self::InTurn(steps) => Either::Left(steps.run(ctx)),
            Self::Together(step) => Either::Right(Box::pin(step.run(ctx))),
        }
    }
}

impl Step for Next {
    async fn run(&self, ctx: &Context) -> Result<(), Failure> {
        Ok(Next::run(self, ctx).await?)
    }
}
