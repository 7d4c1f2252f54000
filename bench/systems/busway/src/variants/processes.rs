//! Workers in processes of their own, which share the job's concurrency. Each prints the ids that
//! it handles, and the process that sends counts them.

use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::Context;
use busway::Bus;
use futures_util::future::try_join_all;
use harness::{Figures, Result, async_trait, figure, job};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::Command;

use super::Variant;
use crate::{Task, endpoint};

const WORKER_VARIABLE: &str = "BENCH_WORKER";
const WORKERS: usize = 4;

static SHARES: [AtomicU64; WORKERS] = [const { AtomicU64::new(0) }; WORKERS];

pub struct Processes;

#[async_trait]
impl Variant for Processes {
    async fn start(&self, _bus: &Bus) -> Result<()> {
        try_join_all(SHARES.iter().map(start_worker)).await?;
        Ok(())
    }

    async fn take_over(&self, bus: &Bus) -> Result<()> {
        if std::env::var_os(WORKER_VARIABLE).is_none() {
            return Ok(());
        }
        let endpoint = endpoint(0).concurrency(job().load.concurrency / WORKERS).handle(report);
        let _worker = bus.start(endpoint).await?;
        println!("started");
        // The pipe closes when the parent ends, however it ends.
        tokio::io::stdin().read_to_end(&mut Vec::new()).await?;
        std::process::exit(0)
    }

    fn amend(&self, figures: &mut Figures) {
        let mut shares = SHARES.each_ref().map(|share| share.load(Relaxed));
        shares.sort_unstable();
        figures.insert("least_share".into(), shares[0] as f64);
        figures.insert("most_share".into(), shares[WORKERS - 1] as f64);
        for of_the_sender_alone in [figure::CPU, figure::MEMORY, figure::CONNECTIONS] {
            figures.remove(of_the_sender_alone);
        }
    }
}

async fn report(task: Task) {
    harness::work().await;
    println!("{}", task.0.id);
}

async fn start_worker(share: &'static AtomicU64) -> Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.env(WORKER_VARIABLE, "1").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut worker = command.spawn()?;
    let mut lines = BufReader::new(worker.stdout.take().context("no pipe")?).lines();
    lines.next_line().await?.context("a worker did not start")?;
    harness::spawn(async move {
        while let Some(id) = lines.next_line().await? {
            share.fetch_add(1, Relaxed);
            harness::count(id.parse()?);
        }
        anyhow::bail!("a worker ended early: {}", worker.wait().await?)
    });
    Ok(())
}
