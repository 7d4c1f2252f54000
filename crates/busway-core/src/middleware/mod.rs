//! The steps around a handler, and their order. A step that belongs to a feature is in that
//! feature's folder.

mod catch_panic;
mod expiry;
mod outer;
mod permit;
mod send_pending;
mod timeout;
mod trace;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::Either;
use tower::ServiceBuilder;

use crate::attempt::{Context, Next, Site, Step};
use crate::breaker::{Breaker, Circuit};
use crate::failure::Failure;
use crate::idempotency::{Idempotency, Marking};
use crate::jobs::Track;
use crate::limits::{Gate, Limiter, Rules};
use crate::retry::{Policy, Retry, Role};
use crate::transaction::Commit;
use crate::unique::FreeUniqueKey;

pub(crate) use catch_panic::CatchPanic;
use expiry::Expiry;
use outer::Outer;
pub use outer::{Attempted, NextAttempt, OuterLayer};
use permit::TakePermit;
pub(crate) use send_pending::SendPending;
pub(crate) use timeout::Timeout;
use trace::Trace;

/// Every step, outermost first, around users' layers and the handler.
pub(crate) type Stack = Trace<Outer<Retry<Breaker<Gate<FreeUniqueKey<Attempt>>>>>>;
type Attempt = CatchPanic<Effects<TakePermit<Expiry<Timeout<Next>>>>>;

/// The settings of one handler's steps.
pub(crate) struct Steps {
    pub(crate) policy: Policy,
    pub(crate) outer_layers: Option<NextAttempt>,
    pub(crate) circuit: Option<Arc<Circuit>>,
    pub(crate) limits: Option<(Arc<Limiter>, Rules)>,
    pub(crate) marking: Option<Marking>,
    pub(crate) timeout: Duration,
}

impl Steps {
    pub(crate) fn around(&self, site: &Site, handler: Next) -> Stack {
        ServiceBuilder::new()
            .layer_fn(|next| Trace::new(site, next))
            .layer_fn(|next| Outer::new(self.outer_layers.clone(), self.policy.clone(), next))
            .layer_fn(|next| Retry { policy: self.policy.clone(), next })
            .layer_fn(|next| Breaker { circuit: self.circuit.clone(), next })
            // Outside the commit, so that a permit is held until the attempt's writes are seen.
            .layer_fn(|next| Gate { limits: self.limits.clone(), next })
            .layer_fn(|next| FreeUniqueKey { next })
            .layer_fn(|next| CatchPanic { next })
            .layer_fn(|next| self.effects(site, next))
            .layer_fn(|next| TakePermit { next })
            // Inside the idempotency check, so that an expired duplicate is skipped and not failed.
            // An expired message still has its `on_exhausted` run.
            .layer_fn(|next| Expiry { expires: self.policy.role != Role::Reaction, next })
            .layer_fn(|next| Timeout { limit: self.timeout, next })
            .service(handler)
    }

    fn effects<S: Step>(&self, site: &Site, next: S) -> Effects<S> {
        if site.transactional {
            return Effects::Together(Commit { next: Track { next } });
        }
        Effects::Apart(Idempotency::new(
            self.marking,
            Track { next: SendPending { patience: self.timeout, for_batch: false, next } },
        ))
    }
}

/// How a successful attempt's sends and its mark are stored.
pub(crate) enum Effects<S> {
    /// Send, and then mark.
    Apart(Idempotency<Track<SendPending<S>>>),
    /// In the attempt's transaction.
    Together(Commit<Track<S>>),
}

impl<S: Step> Step for Effects<S> {
    fn run(&self, ctx: &Context) -> impl Future<Output = Result<(), Failure>> + Send {
        match self {
            Self::Apart(steps) => Either::Left(steps.run(ctx)),
            Self::Together(step) => Either::Right(Box::pin(step.run(ctx))),
        }
    }
}
