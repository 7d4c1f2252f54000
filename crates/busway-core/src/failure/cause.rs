use std::error::Error as StdError;
use std::ops::Deref;

use super::AdvisedError;
use crate::error::BoxError;

/// What [`permanent`](super::permanent) and [`retry_after`](super::retry_after) take: a text or an error. `Kind` is always inferred.
///
/// A text gives a [`BoxError`], which tells the compiler the error type of a closure. An error gives
/// a `Box<AdvisedError>`, which `?` can also turn into an `anyhow::Error`, as it cannot a `BoxError`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a text nor an error",
    note = "pass a `&str`, a `String`, a `BoxError`, an `anyhow::Error` or any `std::error::Error`"
)]
pub trait Cause<Kind> {
    /// The error that carries the advice.
    type Advised;

    #[doc(hidden)]
    fn advised(self, advise: impl FnOnce(BoxError) -> Box<AdvisedError>) -> Self::Advised;
}

macro_rules! cause {
    ($(#[$doc:meta])* $kind:ident => $advised:ty where $($bound:tt)*) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub enum $kind {}

        impl<C: Into<BoxError> + $($bound)*> Cause<$kind> for C {
            type Advised = $advised;

            fn advised(self, advise: impl FnOnce(BoxError) -> Box<AdvisedError>) -> $advised {
                advise(self.into())
            }
        }
    };
}

cause! {
    /// The kind of [`Cause`] that is a `&str` or a `String`.
    Text => BoxError where AsRef<str> + AsRef<[u8]>
}
cause! {
    /// The kind of [`Cause`] that implements `Error`.
    Typed => Box<AdvisedError> where StdError
}
cause! {
    /// The kind of [`Cause`] that holds any error, as a [`BoxError`] and an `anyhow::Error` do.
    Erased => Box<AdvisedError> where Deref<Target = dyn StdError + Send + Sync>
}
