//! The faults. Each worker, the network and each server has a task that harms it now and then.

mod network;
mod servers;
mod workers;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use busway::Bus;
use fastrand::Rng;
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use servers::Excuses;
use tokio::sync::RwLock;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use workers::start;

use super::plan::Flaw;
use super::{MemoryAudit, Site, StallAudit, Work};
use crate::Proxy;
use crate::script::{Record, Run, Settings};

pub(super) const WORKERS: usize = 4;

pub(super) struct Havoc {
    site: Arc<Site>,
    /// The sender's way to the servers, and then each worker's.
    lines: Vec<Line>,
    calm: CancellationToken,
    counts: Mutex<BTreeMap<&'static str, u32>>,
    /// Each server that is under pressure holds this for reading.
    pressure: RwLock<()>,
    excuses: Mutex<Excuses>,
    stalls: Mutex<StallAudit>,
    memory: Mutex<MemoryAudit>,
}

struct Line {
    broker: Way,
    store: Option<Way>,
}

/// A server is reached through a proxy. A file is opened as it is.
enum Way {
    Proxy(Proxy),
    File(String),
}

impl Havoc {
    pub(super) async fn new(site: &Arc<Site>) -> Result<Self> {
        let mut lines = Vec::new();
        for _ in 0..=WORKERS {
            let store = match &site.store {
                Some(store) => Some(Way::to(store).await?),
                None => None,
            };
            lines.push(Line { broker: Way::to(&site.url).await?, store });
        }
        Ok(Self {
            site: Arc::clone(site),
            lines,
            calm: Default::default(),
            counts: Mutex::default(),
            pressure: RwLock::default(),
            excuses: Mutex::default(),
            stalls: StallAudit::new(Duration::from_secs(site.plan.stall.into())).into(),
            memory: MemoryAudit::new(site.plan.memory).into(),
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

    /// Waits until no server is under pressure.
    pub(super) async fn relieved(&self) {
        drop(self.pressure.write().await);
    }

    /// Whether no work has stalled, and the workers' memory has stayed level.
    pub(super) fn is_withstood(&self) -> bool {
        self.stalls.lock().stalls() == 0 && self.memory.lock().passes()
    }

    /// Runs the workers and the faults for as long as `work` takes.
    ///
    /// `waiting` gives the kind and the number of each message that is accepted and unfinished.
    pub(super) async fn around<T>(
        &self,
        adjust: impl Fn(Settings) -> Settings,
        on_run: impl Fn(&Run) + Clone + Send + 'static,
        waiting: impl Fn() -> Vec<(Work, u64)>,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let site = Arc::downgrade(&self.site);
        let sink = move |record| match (record, site.upgrade()) {
            (Record::Run(run), _) => on_run(&run),
            (Record::Log(line), Some(site)) => site.whisper(line),
            _ => {}
        };
        let mut rng = self.site.generators();
        let leaks = self.site.plan.flaw == Some(Flaw::Leaks);
        let settings = self.lines[1..].iter().map(|line| Settings { leaks, ..line.settings() });
        let settings: Vec<_> = settings.map(adjust).collect();
        let workers = try_join_all(settings.iter().map(|settings| start(settings, &sink))).await?;
        let workers = try_join_all(workers.into_iter().zip(settings).enumerate().map(
            |(place, (worker, settings))| {
                self.keep(worker, settings, sink.clone(), place == 0, rng())
            },
        ));
        let network = self.harm_network(rng());
        let servers = try_join_all(self.site.servers.iter().map(|own| self.harm(own, rng())));
        tokio::select! {
            Err(error) = async { tokio::try_join!(workers, network, servers) } => Err(error),
            never = self.watch(waiting) => match never {},
            result = work => result,
        }
    }

    /// Looks twice a second at what is waiting, and tells of each stall as it is found.
    async fn watch(&self, waiting: impl Fn() -> Vec<(Work, u64)>) -> Infallible {
        const PAUSE: Duration = Duration::from_millis(500);
        loop {
            // The pauses are added up, so that a moment in which this process starves blames nobody.
            sleep(PAUSE).await;
            let excuses = self.excuses.lock().clone();
            let found = self.stalls.lock().look(PAUSE, waiting(), |work| excuses.cover(work));
            for (work, count) in found {
                self.site.say(format_args!("a stall: {count} {work} wait, and none of them ends"));
            }
        }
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
        counts.iter().try_for_each(|(fault, count)| write!(f, "\n  {fault:<22}{count}"))?;
        write!(f, "\n{}\n{}", self.stalls.lock(), self.memory.lock())
    }
}

impl Line {
    fn settings(&self) -> Settings {
        Settings::new(self.broker.url(), self.store.as_ref().map(Way::url))
    }

    fn proxies(&self) -> impl Iterator<Item = &Proxy> {
        self.store.iter().chain([&self.broker]).filter_map(|way| match way {
            Way::Proxy(proxy) => Some(proxy),
            Way::File(_) => None,
        })
    }
}

impl Way {
    async fn to(url: &str) -> Result<Self> {
        match url.starts_with("sqlite:") {
            true => Ok(Self::File(url.to_owned())),
            false => Proxy::to(url).await.map(Self::Proxy),
        }
    }

    fn url(&self) -> String {
        match self {
            Self::Proxy(proxy) => proxy.url(),
            Self::File(url) => url.clone(),
        }
    }
}
