use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use busway_core::async_trait;
use busway_core::envelope::Headers;
use busway_core::transport::{
    BrokerError, Delivery, Outcome, Receipt, Receiver, Renewal, Runtime, Settlement, Successor,
};
use sqlx::SqlStr;
use sqlx::postgres::PgBindIterExt;

use super::receiver::TableReceiver;
use super::trail::{self, Trail};
use super::{QueueTable, row};
use crate::database::{Lane, TextHeaders, Timestamp, interval};

const SETTLE: SqlStr =
    SqlStr::from_static("SELECT busway.settle_heads($1, $2, $3, $4, $5, $6, $7, $8)");

/// An era (see `begin_era_if_due`) rewrites every head, so it lasts this many settlements per line.
const ERA_PER_LINE: usize = 64;

/// Serves a grouped list as a queue of each line's (group's) first message, called its head.
pub(crate) struct LinesReceiver {
    heads: TableReceiver,
    arrivals: Trail<i64>,
    admit: SqlStr,
    /// How many more messages we settle before a new era is worth its cost.
    left_of_era: AtomicUsize,
}

/// An outcome or one of its successors, as `busway.settle_heads` takes it.
struct HeadChange<'a> {
    receipt: &'a Receipt,
    name: &'static str,
    ahead: i64,
    delay: Duration,
    headers: Option<Headers>,
}

impl LinesReceiver {
    pub(crate) async fn open(heads: QueueTable, lease: Duration) -> Result<Self, BrokerError> {
        let admit = trail::fit(include_str!("admit.sql"), "id");
        Ok(Self {
            arrivals: Trail::default(),
            admit: heads.statement(&admit.replace("{table}", "busway.arrivals")),
            left_of_era: AtomicUsize::new(ERA_PER_LINE),
            heads: TableReceiver::open(heads, lease).await?,
        })
    }

    /// Begins an era if dead rows pile up: every head gets a fresh index key. See `lines_2.sql`.
    async fn begin_era_if_due(&self) -> Result<(), BrokerError> {
        let TableReceiver { table, fetcher, .. } = &self.heads;
        if self.left_of_era.load(Ordering::Relaxed) > 0 || !fetcher.trail.is_littered() {
            return Ok(());
        }
        // Set first, so that a call that keeps failing cannot stop the fetches.
        self.left_of_era.store(ERA_PER_LINE, Ordering::Relaxed);
        let query = sqlx::query("SELECT busway.begin_era($1)").bind(table.bus());
        let (lines,): (i32,) = table.database.row(Lane::Leases, table.task("tidy"), query).await?;
        self.left_of_era.fetch_add(lines as usize * ERA_PER_LINE, Ordering::Relaxed);
        Ok(())
    }
}

#[async_trait]
impl Receiver for LinesReceiver {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        let TableReceiver { table, watch, fetcher, .. } = &self.heads;
        self.begin_era_if_due().await?;
        // Clear the signal before admitting, so that a later arrival's signal is not lost.
        let announced = watch.take();
        let admitted = self.arrivals.look(table, (Lane::Leases, "fetch from"), &self.admit).await;
        let (more,): (bool,) = admitted.inspect_err(|_| watch.raise(Timestamp::MIN))?;
        if more {
            watch.raise(Timestamp::MAX);
        }
        fetcher.fetch(max, announced).await
    }

    async fn wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        self.heads.wait(max, poll).await
    }

    async fn renew(&self, receipts: &[Receipt], on: Runtime) -> Result<Renewal, BrokerError> {
        self.heads.renew(receipts, on).await
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        let (table, changes) = (&self.heads.table, changes(batch));
        let query = row::query_on(&SETTLE, changes.iter().map(|change| change.receipt))
            .bind(changes.iter().map(|change| change.name).bind_iter())
            .bind(changes.iter().map(|change| change.ahead).bind_iter())
            .bind(changes.iter().map(|change| interval(change.delay)).bind_iter())
            .bind(changes.iter().map(|change| change.headers.as_ref().map(TextHeaders)).bind_iter())
            .bind(table.bus());
        let (has_new_heads,) =
            table.database.row(Lane::Leases, table.task("settle messages of"), query).await?;
        let count_down = |left: usize| Some(left.saturating_sub(batch.len()));
        let _ = self.left_of_era.try_update(Ordering::Relaxed, Ordering::Relaxed, count_down);
        if has_new_heads {
            self.heads.wake_after(batch);
        }
        Ok(())
    }
}

fn changes(batch: &[Settlement]) -> Vec<HeadChange<'_>> {
    let mut changes = Vec::with_capacity(batch.len());
    for Settlement { receipt, outcome, .. } in batch {
        let plain =
            |name| HeadChange { receipt, name, ahead: 0, delay: Duration::ZERO, headers: None };
        match outcome {
            Outcome::Done => changes.push(plain("done")),
            Outcome::Release => changes.push(plain("release")),
            Outcome::Replace { original, successors } => {
                for (nth, successor) in successors.iter().enumerate() {
                    let &Successor::Retry { after: delay, ref stamp } = successor else { continue };
                    let mut headers = original.headers.clone();
                    headers.merge(stamp);
                    let name = if nth == 0 { "retry" } else { "follow" };
                    let ahead = (successors.len() - 1 - nth) as i64;
                    let headers = Some(headers);
                    changes.push(HeadChange { ahead, delay, headers, ..plain(name) });
                }
            }
        }
    }
    changes.sort_by_key(|change| change.receipt);
    changes
}
