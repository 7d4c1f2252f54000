//! A service that the upgrade tests run in two builds: against today's Busway, and by
//! `scripts/released` against the released one.
//!
//! It may use only what the release offers. If a change to Busway keeps it from compiling, that
//! change breaks users' programs too.

mod handlers;
mod protocol;
mod service;

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result};
use protocol::{Order, Record, SETTINGS_VARIABLE};
use service::Service;
use tracing_subscriber::filter::LevelFilter;

/// Carries out the orders on its standard input, side by side, until that closes.
fn main() -> Result<()> {
    let settings = std::env::var(SETTINGS_VARIABLE)
        .context("this program is for the upgrade tests to start")?;
    let service = Arc::new(Service::new(serde_json::from_str(&settings)?));
    tracing_subscriber::fmt().with_max_level(LevelFilter::WARN).with_writer(std::io::stderr).init();

    let runtime = tokio::runtime::Runtime::new()?;
    for line in std::io::stdin().lines() {
        let (ticket, order): (u64, Order) = serde_json::from_str(&line?)?;
        let service = Arc::clone(&service);
        runtime.spawn(async move {
            let answer = service.obey(order).await.map_err(|error| format!("{error:#}"));
            report(&Record::Answer(ticket, answer));
        });
    }
    Ok(())
}

/// The line has left the process when this returns, and so before its message is settled.
fn report(record: &Record) {
    let line = serde_json::to_string(record).map_err(std::io::Error::other);
    if line.and_then(|line| writeln!(std::io::stdout(), "{line}")).is_err() {
        std::process::exit(1);
    }
}
