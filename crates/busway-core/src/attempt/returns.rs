//! What a handler or a `skip_if` check may return, and how the result reaches the attempt.

use super::{Context, Input, Skipped};
use crate::error::BoxError;

/// What a function that yields a `T` may return: the `T`, or a `Result` of it.
#[diagnostic::on_unimplemented(
    message = "this function returns `{Self}`, and must return `{T}` or `Result<{T}, E>`",
    label = "returns `{Self}`",
    note = "`E` must convert into `BoxError`, so write that in place of `Box<dyn Error>`",
    note = "a handler returns a value only if its command has `#[message(reply = Type)]`",
    note = "a handler of a `Batch` returns `()`, `Result<(), E>`, or a `Vec` of those results"
)]
pub trait Returns<T> {
    /// The value or the error.
    fn into_result(self) -> Result<T, BoxError>;
}

#[diagnostic::do_not_recommend]
impl<T> Returns<T> for T {
    fn into_result(self) -> Result<T, BoxError> {
        Ok(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T, E: Into<BoxError>> Returns<T> for Result<T, E> {
    fn into_result(self) -> Result<T, BoxError> {
        self.map_err(Into::into)
    }
}

/// The role of a function that handles its message.
#[derive(Debug)]
pub enum Handling {}

/// The role of a function that says whether to skip its message.
#[derive(Debug)]
pub enum Checking {}

/// Hands a function's result to its attempt.
pub trait Deliver<I, Role> {
    fn deliver(self, ctx: &Context) -> Result<(), BoxError>;
}

impl<I: Input, R: Returns<I::Output>> Deliver<I, Handling> for R {
    fn deliver(self, ctx: &Context) -> Result<(), BoxError> {
        I::deliver(self.into_result()?, ctx)
    }
}

impl<I, R: Returns<bool>> Deliver<I, Checking> for R {
    fn deliver(self, ctx: &Context) -> Result<(), BoxError> {
        if self.into_result()? {
            ctx.skip(Skipped::Unwanted);
        }
        Ok(())
    }
}
