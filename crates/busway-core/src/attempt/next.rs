//! The bridge to tower: users' layers wrap a handler as a `Service`.

use std::sync::Arc;
use std::task::Poll;

use futures_util::future::BoxFuture;
use tower::{Layer, Service, ServiceExt};

use super::{Context, Step, call};
use crate::envelope::DeadReason;
use crate::error::BoxError;
use crate::failure::{Advice, Failure};

type Call<'a> = BoxFuture<'a, Result<(), BoxError>>;

/// The tower service that a layer wraps: the handler, inside any layers added before.
///
/// Its request is the attempt's [`Context`]. It is always ready, and cheap to clone. A call that
/// fails or is dropped leaves nothing behind: neither what it sent, nor its writes through `Tx`.
#[derive(Clone)]
pub struct Next(Arc<dyn Run>);

trait Run: Send + Sync {
    fn run<'a>(&'a self, ctx: &'a Context) -> Call<'a>;
}

impl<T: Send + Sync> Run for (T, for<'a> fn(&'a T, &'a Context) -> Call<'a>) {
    fn run<'a>(&'a self, ctx: &'a Context) -> Call<'a> {
        self.1(&self.0, ctx)
    }
}

impl Next {
    /// Takes the captures separately, because a closure cannot lend them to its future.
    pub(crate) fn new<T: Send + Sync + 'static>(
        captures: T,
        run: for<'a> fn(&'a T, &'a Context) -> Call<'a>,
    ) -> Self {
        Self(Arc::new((captures, run)))
    }

    pub(crate) fn run<'a>(&'a self, ctx: &'a Context) -> Call<'a> {
        self.0.run(ctx)
    }
}

impl Service<Context> for Next {
    type Response = ();
    type Error = BoxError;
    type Future = Call<'static>;

    fn poll_ready(&mut self, _: &mut std::task::Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, ctx: Context) -> Self::Future {
        let next = self.clone();
        Box::pin(async move { call::run(&next, &ctx).await })
    }
}

brief_debug!(Next);

/// A tower `Layer` that can wrap handlers: one that makes a `Service<Context>` of a [`Next`].
///
/// It is built once for each worker, and neither it nor its service need be `Clone`. Time spent
/// waiting for its `poll_ready` does not count towards the handler's timeout.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot wrap a handler",
    note = "it must be a `tower::Layer<busway::Next>` whose service is a `Service<busway::Context, Response = ()>`",
    note = "the layer, its service and that service's future must be `Send`, and its error `Into<BoxError>`"
)]
pub trait HandlerLayer: Send + 'static {
    /// Builds the layer's service around `next`.
    fn wrap(&self, next: Next) -> Next;
}

impl<L, S> HandlerLayer for L
where
    L: Layer<Next, Service = S> + Send + 'static,
    S: Service<Context, Response = (), Error: Into<BoxError>, Future: Send> + Send + 'static,
{
    fn wrap(&self, next: Next) -> Next {
        Next::new(tokio::sync::Mutex::new(self.layer(next)), |service, ctx| {
            Box::pin(async move {
                let call = {
                    let _off_the_clock = ctx.stop_the_clock();
                    service.lock().await.ready().await.map_err(Into::into)?.call(ctx.clone())
                };
                call.await.map_err(Into::into)
            })
        })
    }
}

/// Layers that are waiting for a worker to build them, innermost first.
#[derive(Default)]
pub(crate) struct Layers(Vec<Box<dyn HandlerLayer>>);

impl Layers {
    pub(crate) fn push(&mut self, layer: impl HandlerLayer) {
        self.0.push(Box::new(layer));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn around(&self, next: Next) -> Next {
        self.0.iter().fold(next, |next, layer| HandlerLayer::wrap(&**layer, next))
    }
}

impl Step for Next {
    async fn run(&self, ctx: &Context) -> Result<(), Failure> {
        Next::run(self, ctx).await.map_err(|error| {
            let mut failure = Failure::from(error);
            // A send was refused for good, so a retry would only repeat the side effects.
            if failure.advice == Advice::Climb && ctx.pending().caused(&failure.text) {
                (failure.reason, failure.advice) = (DeadReason::Permanent, Advice::GiveUp);
            }
            failure
        })
    }
}
