use futures_util::future::BoxFuture;

use super::{Context, Extract, Input, Needs};
use crate::error::BoxError;

/// An async function of a message and extractors that yields a `T`: the reply for a handler,
/// and `bool` for a check.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an async function of `{M}` that returns `{T}`",
    note = "it takes the message by value, and then extractors such as `Context` and `State<T>`",
    note = "it returns `{T}` or `Result<{T}, E>` with `E: Into<BoxError>`, and its future must be `Send`"
)]
pub trait Function<M, Extractors, T>: Send + Sync + 'static {
    /// Adds what its extractors need.
    fn needs(needs: &mut Needs);

    /// Decodes the message, runs the extractors, calls the function and delivers what it yields.
    fn invoke<'a>(
        &'a self,
        ctx: &'a Context,
        deliver: Deliver<T>,
    ) -> BoxFuture<'a, Result<(), BoxError>>;
}

type Deliver<T> = fn(T, &Context) -> Result<(), BoxError>;

/// What a function that yields a `T` may return: the `T`, or a `Result` of it.
pub trait Returns<T> {
    /// The value or the error.
    fn into_result(self) -> Result<T, BoxError>;
}

impl<T> Returns<T> for T {
    fn into_result(self) -> Result<T, BoxError> {
        Ok(self)
    }
}

impl<T, E: Into<BoxError>> Returns<T> for Result<T, E> {
    fn into_result(self) -> Result<T, BoxError> {
        self.map_err(Into::into)
    }
}

macro_rules! function_of {
    ($($extractor:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<F, Fut, M, T, $($extractor),*> Function<M, ($($extractor,)*), T> for F
        where
            F: Fn(M, $($extractor),*) -> Fut + Send + Sync + 'static,
            Fut: Future<Output: Returns<T>> + Send,
            M: Input,
            T: 'static,
            $($extractor: Extract,)*
        {
            fn needs(_needs: &mut Needs) {
                $($extractor::needs(_needs);)*
            }

            #[allow(non_snake_case, reason = "each value is named after its type parameter")]
            fn invoke<'a>(
                &'a self,
                ctx: &'a Context,
                deliver: Deliver<T>,
            ) -> BoxFuture<'a, Result<(), BoxError>> {
                Box::pin(async move {
                    let message = M::read(ctx)?;
                    $(let $extractor = match $extractor::extract(ctx).await {
                        Err(_) if ctx.skipped().is_some() => return Ok(()),
                        extracted => extracted?,
                    };)*
                    deliver(self(message, $($extractor),*).await.into_result()?, ctx)
                })
            }
        }
    };
}

function_of!();
function_of!(A);
function_of!(A B);
function_of!(A B C);
function_of!(A B C D);
function_of!(A B C D E);
function_of!(A B C D E G);
function_of!(A B C D E G H);
function_of!(A B C D E G H I);
