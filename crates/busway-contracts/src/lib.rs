//! A service's contract: its messages and endpoints, as an AsyncAPI 3 document.
//!
//! With the `schema` feature, `Contract` exports one. [`check`] compares two, and finds what would
//! break in a deploy from the old to the new.

mod check;
#[cfg(feature = "schema")]
mod export;

pub use check::{Break, CheckError, Harm, check};
#[cfg(feature = "schema")]
pub use export::{Contract, ExportError};

#[cfg(all(doctest, feature = "schema"))]
#[doc = include_str!("../../../book/src/changing-messages.md")]
mod book {}

/// What a document says beyond AsyncAPI, on a message.
mod extension {
    /// `command` or `event`.
    pub(crate) const KIND: &str = "x-busway-kind";
    /// The schema of what is written, where that differs from the payload, which is what is read.
    pub(crate) const WRITTEN: &str = "x-busway-written";
    /// The wire name of the type that this name is an alias of.
    pub(crate) const ALIAS_OF: &str = "x-busway-alias-of";
}
