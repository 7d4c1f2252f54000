use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use busway::{Bus, Endpoint, Handler, Health, Ladder, Rate, Schedule};
use futures_util::future::join;
use rustix::time::{ClockId, clock_gettime};
use tokio::runtime::Handle;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::handlers::{self, Shared};
use super::messages::Tick;
use super::{
    AT_ONCE, LIMITED, LINE, Line, MAIN, Order, PER_SECOND, Record, SETTINGS_VARIABLE, SIDE,
    Settings, bank,
};

/// Is the scripted worker, until SIGTERM.
pub async fn run() -> Result<()> {
    let settings = std::env::var(SETTINGS_VARIABLE)
        .context("this program is for the fault tests and the soak to start")?;
    let settings: Settings = serde_json::from_str(&settings)?;
    log_to_stderr(&settings);

    let bus = crate::connect(&settings.url, settings.store.as_deref()).await?;
    let shared = Arc::new(Shared { settings, endings: Default::default(), fuse: None.into() });
    let [mut main, mut side] =
        [MAIN, SIDE].map(|name| endpoint(name, &shared).handle(handlers::notice));
    if shared.settings.banks {
        (main, side) = (main.handle(bank::debit), side.handle(bank::credit));
    }
    if let Some(interval) = shared.settings.tick {
        main = main.handle(handlers::tick).recurring("tick", Schedule::every(interval), Tick);
    }
    let line = shared.settings.line.map(|line| match line {
        Line::Ordered => endpoint(LINE, &shared).ordered(),
        Line::Unordered => endpoint(LINE, &shared),
    });
    let limited = shared.settings.limits.map(|has_limits| {
        let job = handlers::job
            .fair_by(|job| job.number % 3)
            .concurrency_by(|job| job.number % 2, AT_ONCE)
            .rate_by(|job| job.number % 2, Rate::per_second(PER_SECOND));
        bare_endpoint(LIMITED, &shared).handle(if has_limits {
            job
        } else {
            handlers::job.configured()
        })
    });
    let worker = bus.start([main, side].into_iter().chain(line).chain(limited)).await?;

    tokio::spawn(report_changes(worker.health()));
    if shared.settings.leaks {
        tokio::spawn(leak());
    }
    let runtime = Handle::current();
    std::thread::spawn(move || {
        if let Err(error) = runtime.block_on(obey(&bus, &shared)) {
            eprintln!("cannot carry out an order: {error}");
        }
        std::process::exit(1);
    });
    // In this order, so that it listens for the signal before anyone knows that it is ready.
    Ok(join(worker.run_until_signal(), async { Record::Ready.report() }).await.0?)
}

fn endpoint(name: &str, shared: &Arc<Shared>) -> Endpoint {
    bare_endpoint(name, shared).handle(handlers::job).handle(handlers::parcel)
}

fn bare_endpoint(name: &str, shared: &Arc<Shared>) -> Endpoint {
    let settings = &shared.settings;
    let endpoint = Endpoint::new(name)
        .concurrency(settings.concurrency)
        .lease(settings.lease)
        .poll(settings.poll)
        .shutdown_timeout(settings.shutdown_timeout)
        .retry(Ladder::new(settings.ladder.clone()))
        .state(Arc::clone(shared));
    if settings.idempotent { endpoint.idempotent() } else { endpoint }
}

fn log_to_stderr(settings: &Settings) {
    let attempts = if settings.logs_attempts { LevelFilter::DEBUG } else { LevelFilter::OFF };
    let targets = Targets::new()
        .with_target("busway", LevelFilter::INFO)
        .with_target("busway_core::middleware::trace", attempts);
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    tracing_subscriber::registry().with(lines).with(targets).init();
}

async fn report_changes(health: Health) {
    let mut reported = String::new();
    loop {
        let latest = health.to_string();
        if latest != reported {
            Record::Health(latest.clone()).report();
            reported = latest;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Keeps 4 MiB more each second, for a minute.
async fn leak() {
    let mut quarters = tokio::time::interval(Duration::from_millis(250));
    for _ in 0..240 {
        quarters.tick().await;
        std::hint::black_box(vec![1_u8; 1 << 20].leak());
    }
}

/// Blocks its thread on standard input.
async fn obey(bus: &Bus, shared: &Shared) -> Result<()> {
    for line in std::io::stdin().lines() {
        match serde_json::from_str(&line?)? {
            Order::End(number, ending) => {
                shared.endings.send_modify(|endings| _ = endings.insert(number, ending));
            }
            Order::Cancel(number) => Record::Cancel(number, bus.cancel(number).await?).report(),
            Order::CrashAtCommit(fuse) => *shared.fuse.lock() = Some(fuse),
            Order::ReportCpu => {
                Record::Cpu(clock_gettime(ClockId::ProcessCPUTime).try_into()?).report();
            }
        }
    }
    Ok(())
}
