//! Asking before something is deleted for good.

use std::fmt::Display;
use std::io::{self, IsTerminal};

use super::text;
use crate::problem::{Kind, Problem};

pub(super) fn need_terminal() -> Result<(), Problem> {
    if io::stdin().is_terminal() && io::stderr().is_terminal() {
        return Ok(());
    }
    Err(Kind::BadInput.because("there is no terminal to ask on: add --yes to purge"))
}

/// Fails unless the answer is yes.
pub(super) fn deletion(what: impl Display) -> Result<(), Problem> {
    need_terminal()?;
    eprint!("Delete {} for good? [y/N] ", text::line(&what.to_string()));
    let answer = io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Kind::Other.because("nothing was purged")),
    }
}
