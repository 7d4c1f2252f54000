//! A webhook service for many tenants, in three worker processes. One tenant floods it, one URL is
//! dead for a while, and a worker is killed. It checks that every limit held all the same.
//!
//! ```text
//! cargo run --example webhooks
//! cargo run --example webhooks -- --url amqp://localhost --store redis://localhost
//! ```

mod audit;
mod service;

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use clap::Parser;
use service::{Attempt, Hook};
use tokio::time::sleep;

const LONGEST_SILENCE: Duration = Duration::from_secs(30);

/// Delivers webhooks within limits by key, and fails if one of them does not hold.
#[derive(Parser)]
struct Args {
    /// The broker: sqlite://, amqp://, nats://, redis:// or postgres:// [default: a temporary file]
    #[arg(long)]
    url: Option<String>,
    /// The store, which RabbitMQ and NATS need: sqlite://, redis:// or postgres://
    #[arg(long)]
    store: Option<String>,
    /// Be one of the workers
    #[arg(long, hide = true)]
    worker: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    let folder = args.url.is_none().then(tempfile::tempdir).transpose()?;
    let file = folder.as_ref().map(|it| format!("sqlite://{}/bus.db", it.path().display()));
    let url = args.url.or(file).unwrap_or_default();
    let store = args.store.unwrap_or(url.clone());
    let bus = busway::connect(&url).store(&store).await?;
    // Starting it here too reports a mistake once, and not from each of three processes.
    let worker = bus.start(service::endpoint()).await?;
    if args.worker {
        return Ok(worker.run_until_signal().await?);
    }
    worker.shutdown().await?;

    let (reports, reported) = mpsc::channel();
    let start = |_| Process::start(&url, &store, reports.clone());
    let mut workers = (0..3).map(start).collect::<Result<Vec<_>>>()?;

    let mut sent = 0;
    let mut hooks = |count, tenant: &str, urls, takes, down_for| {
        sent += count;
        Vec::from_iter((sent - count..sent).map(|number| Hook {
            number,
            tenant: tenant.to_owned(),
            url: format!("https://{tenant}.example/{}", number % urls),
            takes: Duration::from_millis(takes),
            up_from: SystemTime::now() + Duration::from_secs(down_for),
        }))
    };
    bus.send_all(hooks(300, "flood", 4, 20, 0)).await?;
    bus.send_all(hooks(100, "slow", 1, 200, 0)).await?;
    bus.send_all(hooks(50, "dead", 1, 5, 8)).await?;
    for _ in 0..10 {
        sleep(Duration::from_millis(500)).await;
        bus.send_all(hooks(1, "quiet", 1, 5, 0)).await?;
    }
    let killed = SystemTime::now();
    drop(workers.pop());

    let (mut attempts, mut delivered) = (Vec::new(), HashSet::new());
    while delivered.len() < sent {
        let line: String = reported.recv_timeout(LONGEST_SILENCE).context("the hooks stopped")?;
        let attempt: Attempt = serde_json::from_str(&line)?;
        delivered.extend(attempt.succeeded().then_some(attempt.hook.number));
        attempts.push(attempt);
    }
    // The last hooks have run, and are about to be acknowledged.
    sleep(Duration::from_millis(500)).await;
    println!("Delivered all {sent} hooks.");
    audit::check(&attempts, killed)
}

/// A worker, which is killed when this is dropped.
struct Process(Child);

impl Process {
    fn start(url: &str, store: &str, reports: mpsc::Sender<String>) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["--worker", "--url", url, "--store", store]).stdout(Stdio::piped());
        let mut child = command.spawn()?;
        let lines = BufReader::new(child.stdout.take().context("no output")?).lines();
        std::thread::spawn(move || lines.map_while(Result::ok).try_for_each(|it| reports.send(it)));
        Ok(Self(child))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
