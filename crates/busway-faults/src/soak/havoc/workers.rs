use std::convert::Infallible;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use tokio::time::{Instant, sleep, timeout};

use super::Havoc;
use crate::Process;
use crate::script::{Order, Record, Settings};
use crate::soak::LONGEST_OUTAGE;
use crate::soak::memory::Usage;

/// Milliseconds between the faults of one worker.
const RESPITE: Range<u64> = 2_000..10_000;

impl Havoc {
    /// A worker that `is_spared` is only ever paused, so that a leak has the whole run to show.
    pub(super) async fn keep(
        &self,
        mut worker: Process,
        settings: Settings,
        sink: impl Fn(Record) + Clone + Send + 'static,
        is_spared: bool,
        mut rng: Rng,
    ) -> Result<()> {
        loop {
            let id = worker.id();
            tokio::select! {
                status = worker.exit() => bail!("a worker ended by itself, with {}", status?),
                true = self.respite(&mut rng, RESPITE) => {}
                never = self.weigh(id, is_spared) => match never {},
            }
            match rng.u8(..6) {
                lot if lot > 3 || is_spared => {
                    self.count("workers paused");
                    worker.pause()?;
                    sleep(settings.lease.mul_f64(2.5 * rng.f64())).await;
                    worker.resume()?;
                    continue;
                }
                0..2 if settings.banks => {
                    let fuse = Duration::from_micros(rng.u64(..5_000));
                    worker.order(Order::CrashAtCommit(fuse)).await?;
                    if timeout(Duration::from_secs(2), worker.exit()).await.is_ok() {
                        self.count("killed at a commit");
                    } else {
                        self.count("workers killed");
                        worker.kill().await?;
                    }
                }
                0..3 => {
                    self.count("workers killed");
                    worker.kill().await?;
                }
                _ => {
                    self.count("workers stopped");
                    worker.terminate()?;
                    let status = timeout(settings.shutdown_timeout * 3, worker.exit()).await;
                    let status = status.context("a worker overran its shutdown timeout")??;
                    ensure!(status.success(), "a worker stopped with {status}");
                }
            }
            worker = start(&settings, &sink).await?;
        }
    }

    async fn weigh(&self, worker: Option<u32>, is_spared: bool) -> Infallible {
        loop {
            sleep(Duration::from_millis(250)).await;
            let Some(Usage { now, peak }) = worker.and_then(Usage::of) else { continue };
            self.memory.lock().note_peak(peak);
            // The time without traffic at the end would make any growth seem to level off.
            if is_spared && !self.calm.is_cancelled() {
                self.memory.lock().note_level(self.site.age(), now);
            }
        }
    }
}

/// Tries again as a supervisor would, since a worker cannot start while its broker is away.
pub(super) async fn start(
    settings: &Settings,
    sink: &(impl Fn(Record) + Clone + Send + 'static),
) -> Result<Process> {
    let program = std::env::current_exe()?.with_file_name("scripted-worker");
    let began = Instant::now();
    while began.elapsed() < LONGEST_OUTAGE {
        let mut worker = Process::spawn(&program, settings, sink.clone())?;
        if worker.becomes_ready().await {
            return Ok(worker);
        }
        worker.exit().await?;
        sleep(Duration::from_millis(500)).await;
    }
    bail!("no worker could start for {LONGEST_OUTAGE:?}; --verbose shows why")
}
