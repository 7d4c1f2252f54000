use std::time::Duration;

use busway_core::async_trait;
use busway_core::transport::{
    BrokerError, Delivery, FETCH_BYTES, Receipt, Receiver, Renewal, Runtime, Settlement,
};
use parking_lot::Mutex;
use sqlx::{Row, SqlStr};
use tokio::time::{Instant, timeout};

use super::receiver::TableReceiver;
use super::trail::Trail;
use super::{QueueTable, row};
use crate::database::{Lane, Timestamp, limit};

/// Reads rows without leasing them, so whatever it leaves unsettled is still in its place.
///
/// A row may commit after later ones were read, so only a scan from the oldest row keeps the order.
/// Finding that takes work, so one scan lists the ids for many fetches.
pub(super) struct SoleReceiver {
    queue: TableReceiver,
    trail: Trail<Timestamp>,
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
            trail: Trail::default(),
            list: table.statement(include_str!("list_due.sql")),
            read: table.statement(include_str!("read_listed.sql")),
            queue: TableReceiver::open(table, lease).await?,
            listed: Mutex::default(),
            next_due: Mutex::default(),
        })
    }

    async fn list(&self) -> Result<Vec<i64>, BrokerError> {
        let TableReceiver { table, watch, .. } = &self.queue;
        watch.take();
        let (ids, next_due, clock): (_, Option<Timestamp>, _) =
            self.trail.look(table, (Lane::Leases, "fetch from"), &self.list).await?;
        *self.next_due.lock() =
            next_due.and_then(|due| Instant::now().checked_add(due.since(clock)));
        Ok(ids)
    }

    /// Reads as many of these rows as fit a fetch, or gives `None` if one of those has gone.
    async fn read(&self, ids: &[i64]) -> Result<Option<Vec<Delivery>>, BrokerError> {
        let (database, task) = (&self.queue.table.database, self.queue.table.task("fetch from"));
        let query = sqlx::query(self.read.clone()).bind(ids).bind(limit(FETCH_BYTES));
        let rows = database.run(Lane::Leases, task, query).await?;
        let read = || {
            let Some(last) = rows.last() else { return Ok(None) };
            let expected = match last.try_get("is_full")? {
                true => last.try_get::<i64, _>("place")? as usize,
                false => ids.len(),
            };
            (rows.len() == expected).then(|| rows.iter().map(row::delivery).collect()).transpose()
        };
        read().map_err(|cause| database.error(task, &cause))
    }
}

#[async_trait]
impl Receiver for SoleReceiver {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        // A fetch that fails or is dropped leaves no list, and so skips nothing.
        let mut listed = std::mem::take(&mut *self.listed.lock());
        loop {
            let is_new = listed.is_empty();
            if is_new {
                listed = self.list().await?;
            }
            let ids = &listed[..max.min(listed.len())];
            if ids.is_empty() {
                return Ok(Vec::new());
            }
            // `None` means that another receiver has settled some since they were listed.
            if let Some(deliveries) = self.read(ids).await? {
                listed.drain(..deliveries.len());
                // An old list may have been cut short, so its end is not the queue's.
                if !listed.is_empty() || !is_new {
                    *self.next_due.lock() = Some(Instant::now());
                }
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

    async fn renew(&self, _: &[Receipt], _: Runtime) -> Result<Renewal, BrokerError> {
        Ok(Renewal::default())
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        self.queue.settle(batch).await.inspect_err(|_| self.listed.lock().clear())
    }
}
