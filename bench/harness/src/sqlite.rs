//! What the peers on SQLite share.

use crate::{Drive, job};

/// The path of the job's file.
pub fn path() -> &'static str {
    job().url.trim_start_matches("sqlite://")
}

/// The value of `PRAGMA synchronous` that is as durable as Busway's default. That waits for the
/// disk when it sends, and not when it fetches or acknowledges.
pub fn synchronous() -> &'static str {
    if job().load.drive == Drive::Drain { "NORMAL" } else { "FULL" }
}
