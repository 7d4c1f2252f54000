//! Users' tower layers around a whole attempt, outside the ladder and every other step.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::task::Poll;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Either};
use tower::{Layer, Service, ServiceExt};

use super::catch_panic::failure_of;
use crate::attempt::{Context, Step};
use crate::error::BoxError;
use crate::observer::Ending;
use crate::retry::{Policy, Verdict};

type Call = BoxFuture<'static, Result<Attempted, BoxError>>;

/// A tower `Layer` that can wrap whole attempts: one that makes a `Service<Context>` of a
/// [`NextAttempt`].
///
/// It runs before a message is claimed, so it also sees duplicates and expired messages, and it
/// learns what the retry policy made of a failure. An error of its own goes to that policy, and may
/// be [`postpone`](crate::failure::postpone) or [`skip`](crate::failure::skip).
///
/// It is outside the attempt, so the handler's timeout does not limit it, and its `Context` can
/// neither send nor begin a transaction.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot wrap an attempt",
    note = "it must be a `tower::Layer<busway::NextAttempt>` whose service is a `Service<busway::Context, Response = busway::Attempted>`",
    note = "the layer, its service and that service's future must be `Send`, and its error `Into<BoxError>`"
)]
pub trait OuterLayer: Send + 'static {
    /// Builds the layer's service around `next`.
    fn wrap(&self, next: NextAttempt) -> NextAttempt;
}

impl<L, S> OuterLayer for L
where
    L: Layer<NextAttempt, Service = S> + Send + 'static,
    S: Service<Context, Response = Attempted, Error: Into<BoxError>, Future: Send> + Send + 'static,
{
    fn wrap(&self, next: NextAttempt) -> NextAttempt {
        let service = Arc::new(tokio::sync::Mutex::new(self.layer(next)));
        NextAttempt(Arc::new(move |ctx| {
            let service = Arc::clone(&service);
            Box::pin(async move {
                let call = service.lock().await.ready().await.map_err(Into::into)?.call(ctx);
                call.await.map_err(Into::into)
            })
        }))
    }
}

/// The tower service that an [`OuterLayer`] wraps. Each call is one attempt at the message. It is
/// always ready, and cheap to clone.
#[derive(Clone)]
pub struct NextAttempt(Arc<dyn Fn(Context) -> Call + Send + Sync>);

impl NextAttempt {
    /// Builds an endpoint's outer layers once, around a service that runs the steps of whichever
    /// handler the context is for.
    pub(crate) fn inside(layers: &[Box<dyn OuterLayer>]) -> Option<Self> {
        let steps = Self(Arc::new(|ctx: Context| match ctx.extensions().get::<InnerSteps>() {
            Some(InnerSteps(steps)) => steps.0(ctx),
            None => Box::pin(async { Err("an outer layer must pass on its own `Context`".into()) }),
        }));
        let wrap = |next, layer: &dyn OuterLayer| OuterLayer::wrap(layer, next);
        (!layers.is_empty()).then(|| layers.iter().map(|layer| &**layer).fold(steps, wrap))
    }
}

impl Service<Context> for NextAttempt {
    type Response = Attempted;
    type Error = BoxError;
    type Future = Call;

    fn poll_ready(&mut self, _: &mut std::task::Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, ctx: Context) -> Call {
        self.0(ctx)
    }
}

brief_debug!(NextAttempt);

/// An attempt that has ended. The broker is told once the outer layers have returned it.
pub struct Attempted {
    verdict: Verdict,
    ctx: Context,
}

impl Attempted {
    /// How it ended.
    pub fn ending(&self) -> Ending<'_> {
        self.verdict.ending(&self.ctx)
    }
}

brief_debug!(Attempted, |it| ending = it.ending());

/// One handler's steps, which the context carries through the endpoint's outer layers.
#[derive(Clone)]
struct InnerSteps(NextAttempt);

/// Runs the other steps inside the endpoint's outer layers, if it has any.
pub(crate) enum Outer<S> {
    Bare(S),
    Layered { layers: NextAttempt, steps: NextAttempt, policy: Policy },
}

impl<S: Step<Verdict>> Outer<S> {
    pub(super) fn new(layers: Option<NextAttempt>, policy: Policy, next: S) -> Self {
        let Some(layers) = layers else { return Self::Bare(next) };
        let next = Arc::new(next);
        let steps = NextAttempt(Arc::new(move |outer: Context| {
            let (next, ctx) = (Arc::clone(&next), outer.for_attempt());
            Box::pin(async move { Ok(Attempted { verdict: next.run(&ctx).await, ctx }) })
        }));
        Self::Layered { layers, steps, policy }
    }
}

impl<S: Step<Verdict>> Step<Verdict> for Outer<S> {
    fn run(&self, ctx: &Context) -> impl Future<Output = Verdict> + Send {
        match self {
            Self::Bare(next) => Either::Left(next.run(ctx)),
            Self::Layered { layers, steps, policy } => {
                ctx.extensions().insert(InnerSteps(steps.clone()));
                Either::Right(Box::pin(run_layered(layers, policy, ctx)))
            }
        }
    }
}

async fn run_layered(layers: &NextAttempt, policy: &Policy, ctx: &Context) -> Verdict {
    ctx.pending().close();
    // Hold the lock so that no layer can begin a transaction, which nothing would commit.
    let _no_transaction = ctx.transaction().map(|shared| shared.try_lock());
    match AssertUnwindSafe(layers.0(ctx.clone())).catch_unwind().await {
        Ok(Ok(Attempted { verdict, ctx: attempt })) => {
            ctx.take_result_of(&attempt);
            verdict
        }
        Ok(Err(error)) => policy.verdict(ctx, Err(error.into())),
        Err(panic) => policy.verdict(ctx, Err(failure_of(&*panic))),
    }
}
