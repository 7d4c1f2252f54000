use std::time::Duration;

use busway_core::async_trait;
use busway_core::transport::{BrokerError, Delivery, Receipt, Receiver, Settlement};
use parking_lot::Mutex;
use sqlx::SqlStr;
use tokio::time::{Instant, timeout};

use super::receiver::TableReceiver;
use super::{QueueTable, row};
use crate::database::{Lane, Timestamp, limit};

/// How many ids are listed at once.
const LISTED: usize = 16_384;

/// Reads rows without leasing them, so whatever it leaves unsettled is still in its place.
///
/// A row may commit after later ones were read, so only a scan from the start of the index keeps
/// the order. That steps over dead entries, so one scan lists the ids for many fetches.
pub(super) struct SoleReceiver {
    queue: TableReceiver,
    list: SqlStr,
    read: SqlStr,
    /// The ids that are next, in order.
    listed: Mutex<Vec<i64>>,
    next_due: Mutex<Option<Instant>>,
}

impl SoleReceiver {
    pub(super) async fn open(table: QueueTable, lease: Duration) -> Result<Self, BrokerError> {
        let reclaim = sqlx::query(table.statement(include_str!("reclaim.sql")));
        table.database.run(Lane::Admin, table.task("take over"), reclaim).await?;
        Ok(Self {
            list: table.statement(include_str!("list_due.sql")),
            read: table.statement(include_str!("read_listed.sql")),
            queue: TableReceiver::open(table, lease).await?,
            listed: Mutex::default(),
            next_due: Mutex::default(),
        })
    }

    async fn list(&self, max: usize) -> Result<Vec<i64>, BrokerError> {
        let TableReceiver { table, watch, .. } = &self.queue;
        watch.take();
        let query = sqlx::query(self.list.clone()).bind(limit(max.max(LISTED)));
        let (ids, next_due, clock): (_, Option<Timestamp>, _) =
            table.database.row(Lane::Leases, table.task("fetch from"), query).await?;
        *self.next_due.lock() =
            next_due.and_then(|due| Instant::now().checked_add(due.since(clock)));
        Ok(ids)
    }

    async fn read(&self, ids: &[i64]) -> Result<Vec<Delivery>, BrokerError> {
        let (database, task) = (&self.queue.table.database, self.queue.table.task("fetch from"));
        let rows =
            database.run(Lane::Leases, task, sqlx::query(self.read.clone()).bind(ids)).await?;
        let deliveries: sqlx::Result<_> = rows.iter().map(row::delivery).collect();
        deliveries.map_err(|cause| database.error(task, &cause))
    }
}

#[async_trait]
impl Receiver for SoleReceiver {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        // A fetch that fails or is dropped leaves no list, and so skips nothing.
        let mut listed = std::mem::take(&mut *self.listed.lock());
        loop {
            if listed.len() < max {
                listed = self.list(max).await?;
            }
            let ids: Vec<_> = listed.drain(..max.min(listed.len())).collect();
            if ids.is_empty() {
                return Ok(Vec::new());
            }
            let deliveries = self.read(&ids).await?;
            // Otherwise somebody else has settled some since they were listed.
            if deliveries.len() == ids.len() {
                *self.listed.lock() = listed;
                return Ok(deliveries);
            }
            listed.clear();
        }
    }

    async fn wait(&self, _max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        let until_due = self.next_due.lock().map_or(poll, |due| due - Instant::now());
        let _ = timeout(until_due.min(poll), self.queue.watch.raised()).await;
        Ok(Vec::new())
    }

    async fn renew(&self, _receipts: &[Receipt]) -> Result<Vec<Receipt>, BrokerError> {
        Ok(Vec::new())
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        self.queue.settle(batch).await.inspect_err(|_| self.listed.lock().clear())
    }
}
