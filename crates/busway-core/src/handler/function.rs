//! Each rule for a handler's signature is a trait of its own, so that the compiler names the one
//! that is broken.

use futures_util::future::BoxFuture;

use crate::attempt::{Context, Deliver, Extract, Input, Needs};
use crate::error::BoxError;

/// An async function of a message and extractors, in the role of a handler or of a check.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a handler or a check",
    note = "each is an `async fn` that takes a message by value, and then up to eight extractors",
    note = "a closure that captures is written `async move |..| ..`, and cannot change or give away its captures",
    note = "settings such as `.named(..)` go on the function: pass that to `.handle(..)` without them to learn what else is wrong"
)]
pub trait Function<M, Rest, Role>: Send + Sync + 'static {
    /// Adds what its extractors need.
    fn needs(needs: &mut Needs);

    /// Decodes the message, runs the extractors, calls the function and delivers what it returns.
    fn invoke<'a>(&'a self, ctx: &'a Context) -> BoxFuture<'a, Result<(), BoxError>>;
}

impl<F, M, Rest, Role> Function<M, Rest, Role> for F
where
    F: AsyncFunction<M, Rest> + Clone + Send + Sync + 'static,
    F::Future: Send,
    <F::Future as Future>::Output: Deliver<M, Role>,
    M: Input,
    Rest: Extractors,
{
    fn needs(needs: &mut Needs) {
        Rest::needs(needs);
    }

    fn invoke<'a>(&'a self, ctx: &'a Context) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(async move {
            let message = M::read(ctx)?;
            let rest = match Rest::extract(ctx).await {
                Err(_) if ctx.skipped().is_some() => return Ok(()),
                extracted => extracted?,
            };
            self.clone().call(message, rest).await.deliver(ctx)
        })
    }
}

/// An async function or closure of one argument, and then those in the tuple `Rest`.
///
/// Each call clones the closure, because a future that borrows from it cannot be bound by `Send`.
/// The closure must still be an `AsyncFn`, or changes to its captures would be lost.
pub trait AsyncFunction<First, Rest> {
    /// What a call gives.
    type Future: Future;

    /// Calls it.
    fn call(self, first: First, rest: Rest) -> Self::Future;
}

/// A tuple of [extractors](Extract).
pub trait Extractors: Sized + Send + 'static {
    /// Adds what they need.
    fn needs(needs: &mut Needs);

    /// Makes each in turn.
    fn extract(ctx: &Context) -> impl Future<Output = Result<Self, BoxError>> + Send;
}

macro_rules! with_extractors {
    ($($extractor:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<F, Fut, M, $($extractor),*> AsyncFunction<M, ($($extractor,)*)> for F
        where
            F: FnOnce(M, $($extractor),*) -> Fut + AsyncFn(M, $($extractor),*) -> Fut::Output,
            Fut: Future,
        {
            type Future = Fut;

            #[allow(non_snake_case, reason = "each value is named after its type parameter")]
            fn call(self, first: M, ($($extractor,)*): ($($extractor,)*)) -> Fut {
                self(first, $($extractor),*)
            }
        }

        impl<$($extractor: Extract),*> Extractors for ($($extractor,)*) {
            fn needs(_needs: &mut Needs) {
                $($extractor::needs(_needs);)*
            }

            async fn extract(_ctx: &Context) -> Result<Self, BoxError> {
                Ok(($($extractor::extract(_ctx).await?,)*))
            }
        }
    };
}

with_extractors!();
with_extractors!(A);
with_extractors!(A B);
with_extractors!(A B C);
with_extractors!(A B C D);
with_extractors!(A B C D E);
with_extractors!(A B C D E G);
with_extractors!(A B C D E G H);
with_extractors!(A B C D E G H I);
