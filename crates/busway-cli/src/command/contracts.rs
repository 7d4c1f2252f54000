use std::path::{Path, PathBuf};

use clap::{Subcommand, ValueHint};
use serde_json::Value;

use super::output::Output;
use super::text;
use crate::problem::{Kind, Problem};

#[derive(Subcommand)]
pub(super) enum Contracts {
    /// Find the changes that would break queued messages or a running consumer
    Check {
        /// The AsyncAPI document of the version that is deployed
        #[arg(value_hint = ValueHint::FilePath)]
        old: PathBuf,
        /// That of the version to deploy
        #[arg(value_hint = ValueHint::FilePath)]
        new: PathBuf,
    },
}

pub(super) fn run(out: Output, Contracts::Check { old, new }: Contracts) -> Result<(), Problem> {
    let breaks = busway_contracts::check(&read(&old)?, &read(&new)?);
    let breaks = breaks.map_err(|error| Kind::BadInput.because(error))?;
    if breaks.is_empty() {
        out.remark("no breaking changes");
        return Ok(());
    }
    // The exit code is the verdict, whether or not anyone reads on.
    let _ = breaks.iter().try_for_each(|found| out.result(found, found));
    let count = text::counted(breaks.len(), "breaking change");
    Err(Kind::Risky.because(format_args!("found {count}")))
}

fn read(path: &Path) -> Result<Value, Problem> {
    let name = path.display();
    let bytes = std::fs::read(path)
        .map_err(|error| Kind::BadInput.because(format_args!("cannot read {name}: {error}")))?;
    serde_json::from_slice(&bytes)
        .map_err(|error| Kind::BadInput.because(format_args!("{name} is not JSON: {error}")))
}
