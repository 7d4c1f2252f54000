//! The faults. Each worker, the network and each server has a task that harms it now and then.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use busway::Bus;
use fastrand::Rng;
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{LONGEST_OUTAGE, Site};
use crate::script::{Order, Record, Run, Settings};
use crate::{Process, Proxy, Server};

const WORKERS: usize = 3;

/// Milliseconds between the faults of one worker, of the network and of one server.
const WORKER_RESPITE: Range<u64> = 2_000..10_000;
const NETWORK_RESPITE: Range<u64> = 1_000..4_000;
const SERVER_RESPITE: Range<u64> = 10_000..25_000;

pub(super) struct Havoc {
    site: Arc<Site>,
    /// The sender's way to the servers, and then each worker's.
    lines: Vec<Line>,
    calm: CancellationToken,
    counts: Mutex<BTreeMap<&'static str, u32>>,
}

struct Line {
    broker: Proxy,
    store: Option<Proxy>,
}

impl Havoc {
    pub(super) async fn new(site: &Arc<Site>) -> Result<Self> {
        let mut lines = Vec::new();
        for _ in 0..=WORKERS {
            let store = match &site.store {
                Some(store) => Some(Proxy::to(store).await?),
                None => None,
            };
            lines.push(Line { broker: Proxy::to(&site.url).await?, store });
        }
        Ok(Self {
            site: Arc::clone(site),
            lines,
            calm: Default::default(),
            counts: Mutex::default(),
        })
    }

    /// A bus whose connections suffer as the workers' do.
    pub(super) async fn sender(&self) -> Result<Bus> {
        let Settings { url, store, .. } = self.lines[0].settings();
        let connect = crate::connect(&url, store.as_deref());
        Ok(if self.site.plan.packing { connect.packing() } else { connect }.await?)
    }

    /// Begins no further fault. The workers run on.
    pub(super) fn calm(&self) {
        self.calm.cancel();
    }

    /// Runs the workers and the faults for as long as `work` takes.
    pub(super) async fn around<T>(
        &self,
        adjust: impl Fn(Settings) -> Settings,
        on_run: impl Fn(&Run) + Clone + Send + 'static,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let site = Arc::downgrade(&self.site);
        let sink = move |record| match (record, site.upgrade()) {
            (Record::Run(run), _) => on_run(&run),
            (Record::Log(line), Some(site)) => site.whisper(line),
            _ => {}
        };
        let mut rng = self.site.generators();
        let settings: Vec<_> = self.lines[1..].iter().map(|line| adjust(line.settings())).collect();
        let workers = try_join_all(settings.iter().map(|settings| start(settings, &sink))).await?;
        let workers = try_join_all(
            (workers.into_iter().zip(settings))
                .map(|(worker, settings)| self.keep(worker, settings, sink.clone(), rng())),
        );
        let network = self.harm_network(rng());
        let servers = try_join_all(self.site.servers.iter().map(|own| self.harm(own, rng())));
        tokio::select! {
            Err(error) = async { tokio::try_join!(workers, network, servers) } => Err(error),
            result = work => result,
        }
    }

    async fn keep(
        &self,
        mut worker: Process,
        settings: Settings,
        sink: impl Fn(Record) + Clone + Send + 'static,
        mut rng: Rng,
    ) -> Result<()> {
        loop {
            tokio::select! {
                status = worker.exit() => bail!("a worker ended by itself, with {}", status?),
                true = self.respite(&mut rng, WORKER_RESPITE) => {}
            }
            match rng.u8(..6) {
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
                3 => {
                    self.count("workers stopped");
                    worker.terminate()?;
                    let status = timeout(settings.shutdown_timeout * 3, worker.exit()).await;
                    let status = status.context("a worker overran its shutdown timeout")??;
                    ensure!(status.success(), "a worker stopped with {status}");
                }
                _ => {
                    self.count("workers paused");
                    worker.pause()?;
                    sleep(settings.lease.mul_f64(2.5 * rng.f64())).await;
                    worker.resume()?;
                    continue;
                }
            }
            worker = start(&settings, &sink).await?;
        }
    }

    async fn harm_network(&self, mut rng: Rng) -> Result<()> {
        let proxies: Vec<_> =
            self.lines.iter().flat_map(|line| line.store.iter().chain([&line.broker])).collect();
        while self.respite(&mut rng, NETWORK_RESPITE).await {
            let proxy = proxies[rng.usize(..proxies.len())];
            let length = Duration::from_millis(rng.u64(100..3_000));
            match rng.u8(..5) {
                0..2 => {
                    self.count("connections cut");
                    proxy.cut();
                }
                2..4 => {
                    self.count("connections stalled");
                    proxy.stall_all();
                    sleep(length).await;
                    if rng.bool() {
                        proxy.cut();
                    }
                }
                _ => {
                    self.count("connections delayed");
                    proxy.delay(Duration::from_millis(rng.u64(5..50)));
                    sleep(length).await;
                }
            }
            proxy.mend();
        }
        Ok(())
    }

    async fn harm(&self, server: &Server, mut rng: Rng) -> Result<()> {
        while self.respite(&mut rng, SERVER_RESPITE).await {
            self.count("servers killed");
            server.kill().await?;
            server.restart().await?;
            self.site.whisper("the server is back");
            if self.respite(&mut rng, SERVER_RESPITE).await {
                self.count("servers paused");
                server.pause_for(Duration::from_millis(rng.u64(500..3_000))).await?;
            }
        }
        Ok(())
    }

    /// Waits for the time of the next fault, or says that there is to be none.
    async fn respite(&self, rng: &mut Rng, millis: Range<u64>) -> bool {
        timeout(Duration::from_millis(rng.u64(millis)), self.calm.cancelled()).await.is_err()
    }

    fn count(&self, fault: &'static str) {
        let count = *self.counts.lock().entry(fault).and_modify(|count| *count += 1).or_insert(1);
        self.site.whisper(format_args!("{fault}: {count}"));
    }
}

impl fmt::Display for Havoc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = self.counts.lock();
        write!(f, "{:<24}{}", "faults", counts.values().sum::<u32>())?;
        counts.iter().try_for_each(|(fault, count)| write!(f, "\n  {fault:<22}{count}"))
    }
}

impl Line {
    fn settings(&self) -> Settings {
        Settings::new(self.broker.url(), self.store.as_ref().map(Proxy::url))
    }
}

/// Tries again as a supervisor would, since a worker cannot start while its broker is away.
async fn start(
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
