//! The workers that are running. Each keeps a record of itself in the store, which expires soon
//! after it stops being renewed.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::clock::rfc_3339;
use crate::consumer::Totals;
use crate::gateway::StoreHandle;
use crate::send::Sender;
use crate::store::{BrokerError, Record, RecordChange, RecordKey};

const KIND: &str = "worker";
const RENEWAL: Duration = Duration::from_secs(5);
/// How many renewals a worker may miss before it counts as gone.
const MAY_MISS: u32 = 3;
/// How long a stopping worker waits for the store to take its leave.
const FAREWELL: Duration = Duration::from_secs(1);

/// This process, as `host:pid`.
pub(crate) static PROCESS: LazyLock<String> =
    LazyLock::new(|| format!("{}:{}", gethostname::gethostname().display(), std::process::id()));

/// A worker, as it last announced itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunningWorker {
    /// Its host's name and its process id, as `host:pid`.
    pub process: String,
    /// The application's version, if it [gave one](crate::bus::BusBuilder::version).
    pub version: Option<String>,
    /// The version of Busway that it was built with.
    pub busway_version: String,
    /// When it started.
    #[serde(with = "rfc_3339")]
    pub started: SystemTime,
    /// When it last announced itself.
    #[serde(with = "rfc_3339")]
    pub seen: SystemTime,
    /// What it consumes.
    pub endpoints: Vec<Serving>,
}

/// One endpoint of one worker. Its figures cover the time between the last two announcements.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Serving {
    /// The endpoint's name.
    pub name: String,
    /// The wire names that it has handlers for.
    pub types: BTreeSet<String>,
    /// How many messages it runs at once.
    pub concurrency: usize,
    /// How many messages it acknowledged each second.
    pub done_per_second: f64,
    /// How many attempts failed each second.
    pub failed_per_second: f64,
    /// The mean time that those took, in seconds, if there were any.
    pub mean_seconds: Option<f64>,
}

/// An endpoint that is being served, and the way to read its totals.
pub(crate) type Served = (Serving, Box<dyn Fn() -> Totals + Send + Sync>);

/// Announces a worker until `stop` is cancelled, and then takes it off the roster.
pub(crate) async fn announce(
    sender: Arc<Sender>,
    (version, served): (Option<String>, Vec<Served>),
    stop: CancellationToken,
) {
    let (Some(store), clock) = (&sender.gateway.store, &sender.gateway.clock) else { return };
    let key = RecordKey::named(KIND, store.bus(), clock.new_id().to_string());
    let renewal = store.capabilities().poll.max(RENEWAL);
    let mut worker = RunningWorker {
        process: PROCESS.clone(),
        version,
        busway_version: env!("CARGO_PKG_VERSION").to_owned(),
        started: clock.now(),
        seen: clock.now(),
        endpoints: served.iter().map(|(serving, _)| serving.clone()).collect(),
    };
    let (mut earlier, mut since) = (vec![Totals::default(); served.len()], Instant::now());
    let renew = async {
        loop {
            let record = Record::new(0, serde_json::json!(worker).to_string());
            let write = RecordChange::write(key.clone(), record).volatile();
            // The relay reports a store that is down.
            let _ = store.change(write.expiring_in(renewal * (MAY_MISS + 1))).await;
            tokio::time::sleep(renewal).await;

            let stretch = std::mem::replace(&mut since, Instant::now()).elapsed();
            for ((serving, earlier), (_, totals)) in
                worker.endpoints.iter_mut().zip(&mut earlier).zip(&served)
            {
                let totals = totals();
                serving.measure(std::mem::replace(earlier, totals), totals, stretch);
            }
            worker.seen = clock.now();
        }
    };
    stop.run_until_cancelled(renew).await;
    let _ =
        tokio::time::timeout(FAREWELL, store.change(RecordChange::delete(key).volatile())).await;
}

impl Serving {
    fn measure(&mut self, earlier: Totals, now: Totals, stretch: Duration) {
        let (done, failed) =
            ((now.done - earlier.done) as f64, (now.failed - earlier.failed) as f64);
        self.done_per_second = done / stretch.as_secs_f64();
        self.failed_per_second = failed / stretch.as_secs_f64();
        self.mean_seconds = (done + failed > 0.0)
            .then(|| (now.busy - earlier.busy).as_secs_f64() / (done + failed));
    }
}

/// Every worker of the bus, by process.
pub(crate) async fn list(store: &StoreHandle) -> Result<Vec<RunningWorker>, BrokerError> {
    let records = store.scan_all(KIND, store.bus()).await?;
    let workers = records.iter().filter_map(|it| serde_json::from_str(&it.record.value).ok());
    let mut workers = Vec::<RunningWorker>::from_iter(workers);
    workers.sort_by(|a, b| (&a.process, a.started).cmp(&(&b.process, b.started)));
    Ok(workers)
}
