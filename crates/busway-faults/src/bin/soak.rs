//! Sends numbered messages through a storm of faults, and audits what became of each.

use std::process::ExitCode;

use anyhow::{Result, bail};
use busway_faults::soak::{self, Plan};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let plan = Plan::parse();
    let [interrupt, terminate, hangup] =
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal);
    let (mut interrupt, mut terminate, mut hangup) = (interrupt?, terminate?, hangup?);
    // Dropping the soak ends the workers and brokers that it started.
    tokio::select! {
        passed = soak::run(plan) => return Ok(if passed? { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
        _ = hangup.recv() => {}
    }
    bail!("the soak was interrupted")
}
