//! Deletes the records that have expired, for as long as their store is in use.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use busway_core::store::{BrokerError, RecordChange};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::database::{Database, Lane, Timestamp};
use crate::queue::Ration;

const BATCH: i64 = 2000;
const LONGEST_PAUSE_SECONDS: u64 = 60;
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);

/// Its task starts at the first write with an expiry, so a store that has none makes no queries.
#[derive(Debug)]
pub(super) struct Purger {
    pause_seconds: Arc<AtomicU64>,
    task: OnceLock<AbortOnDropHandle<()>>,
}

impl Purger {
    pub(super) fn new() -> Self {
        Self { pause_seconds: Arc::new(LONGEST_PAUSE_SECONDS.into()), task: OnceLock::new() }
    }

    /// Purges often enough for the records that these changes write.
    pub(super) fn expect(&self, database: &Database, changes: &[RecordChange]) {
        let writes = changes.iter().filter_map(|change| change.write.as_ref());
        // Claims and deletions are short by nature, and say nothing of how long records are kept.
        let pauses = writes.filter_map(|write| match write.life? {
            life if write.durable && !life.is_zero() => Some(life.as_secs().max(1)),
            _ => Some(LONGEST_PAUSE_SECONDS),
        });
        if let Some(pause) = pauses.min() {
            self.pause_seconds.fetch_min(pause, Relaxed);
            let start = || tokio::spawn(run(database.clone(), Arc::clone(&self.pause_seconds)));
            self.task.get_or_init(|| AbortOnDropHandle::new(start()));
        }
    }
}

async fn run(database: Database, pause_seconds: Arc<AtomicU64>) {
    let mut sweep = Sweep { database, reached: Timestamp::MIN, full_scans: Ration::default() };
    loop {
        let mut waited = 0;
        while waited < pause_seconds.load(Relaxed) {
            sleep(Duration::from_secs(1)).await;
            waited += 1;
        }
        loop {
            match timeout(STATEMENT_TIMEOUT, sweep.batch()).await.map_err(BrokerError::unknown) {
                Ok(Ok(true)) => continue,
                Ok(Ok(false)) => {}
                Ok(Err(error)) | Err(error) => {
                    tracing::warn!(%error, "old records could not be purged")
                }
            }
            break;
        }
    }
}

struct Sweep {
    database: Database,
    /// While a snapshot keeps purged rows in the index, most batches go on from here.
    reached: Timestamp,
    full_scans: Ration,
}

impl Sweep {
    /// Says whether there may be more.
    async fn batch(&mut self) -> Result<bool, BrokerError> {
        const TASK: &str = "purge records";
        let is_full = self.full_scans.claim();
        let from = if is_full { Timestamp::MIN } else { self.reached };
        let query = sqlx::query(include_str!("purge_hashed.sql")).bind(BATCH).bind(from);
        let (hashed, reached, began, ended): (i64, _, _, Timestamp) =
            self.database.row(Lane::Writes, TASK, query).await?;
        self.reached = reached;
        if is_full {
            self.full_scans.spend(ended.since(began));
        }
        let query = sqlx::query(include_str!("purge_named.sql")).bind(BATCH);
        let (named,): (i64,) = self.database.row(Lane::Writes, TASK, query).await?;
        Ok(hashed.max(named) >= BATCH)
    }
}
