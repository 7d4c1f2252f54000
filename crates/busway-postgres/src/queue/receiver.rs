use std::time::Duration;

use busway_core::async_trait;
use busway_core::envelope::Headers;
use busway_core::transport::{
    BrokerError, Delivery, Outcome, Receipt, Receiver, Renewal, Runtime, Settlement, Successor,
};
use sqlx::SqlStr;
use sqlx::postgres::PgBindIterExt;
use tokio::time::{Instant, timeout};

use super::fetcher::Fetcher;
use super::{QueueTable, row, standby};
use crate::database::{Database, JsonHeaders, Lane, Query, Timestamp, Watch, interval};

/// A row's `vt` is its due time and then its lease's end. Its `read_ct` identifies the holder.
///
/// Statements get their receipts sorted, so that two of them lock rows in the same order.
pub(super) struct TableReceiver {
    pub(super) table: QueueTable,
    lease: Duration,
    pub(super) watch: Watch,
    pub(super) fetcher: Fetcher,
    renew: SqlStr,
    done: SqlStr,
    replace: SqlStr,
}

/// A row to be written in place of a held one.
struct Replacement<'a> {
    receipt: &'a Receipt,
    fate: &'static str,
    delay: Duration,
    stamp: &'a Headers,
}

impl TableReceiver {
    pub(super) async fn open(table: QueueTable, lease: Duration) -> Result<Self, BrokerError> {
        Ok(Self {
            lease,
            watch: table.database.watch(&table.name().await?).await,
            fetcher: Fetcher::new(&table, lease),
            renew: table.statement(include_str!("renew.sql")),
            done: table.statement(include_str!("done.sql")),
            replace: table.statement(include_str!("replace.sql")),
            table,
        })
    }

    /// Wakes this receiver for the rows that a settlement added, as a pooler drops notifications.
    pub(super) fn wake_after(&self, batch: &[Settlement]) {
        let released = batch.iter().any(|settled| matches!(settled.outcome, Outcome::Release));
        self.watch.raise(if released { Timestamp::MIN } else { Timestamp::MAX });
    }

    /// Renews leases through `database`, and gives the receipts that are no longer ours.
    async fn renew_in(
        &self,
        database: &Database,
        receipts: &[Receipt],
    ) -> Result<Vec<Receipt>, BrokerError> {
        let mut receipts = receipts.to_vec();
        receipts.sort_unstable();
        let query = row::query_on(&self.renew, receipts.iter()).bind(interval(self.lease));
        let task = self.table.task("renew leases in");
        let mut renewed: Vec<(i64,)> = database.rows(Lane::Leases, task, query).await?;
        renewed.sort_unstable();
        let lost =
            (1..).zip(receipts).filter(|&(place, _)| renewed.binary_search(&(place,)).is_err());
        Ok(lost.map(|(_, receipt)| receipt).collect())
    }

    fn replace_query(&self, rows: &[Replacement<'_>]) -> Query {
        row::query_on(&self.replace, rows.iter().map(|row| row.receipt))
            .bind(rows.iter().map(|row| row.fate).bind_iter())
            .bind(rows.iter().map(|row| interval(row.delay)).bind_iter())
            .bind(rows.iter().map(|row| JsonHeaders(row.stamp)).bind_iter())
    }
}

#[async_trait]
impl Receiver for TableReceiver {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        self.fetcher.fetch(max, self.watch.take()).await
    }

    async fn wait(&self, _max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        let next_due = self.fetcher.position.lock().wait(poll);
        let until_due = next_due.map_or(poll, |due| due - Instant::now()).min(poll);
        let announced =
            !until_due.is_zero() && timeout(until_due, self.watch.raised()).await.is_ok();
        if announced || until_due < poll {
            self.fetcher.position.lock().woken();
        }
        Ok(Vec::new())
    }

    async fn renew(&self, receipts: &[Receipt], on: Runtime) -> Result<Renewal, BrokerError> {
        let renew = |database| async move { self.renew_in(&database, receipts).await };
        let lost = match on {
            Runtime::Application => self.renew_in(&self.table.database, receipts).await,
            Runtime::Standby => standby::on_new_connection(&self.table.database, renew).await,
        };
        lost.map(Renewal::except)
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        let no_stamp = Headers::new();
        let (mut done, mut replacements) = (Vec::with_capacity(batch.len()), Vec::new());
        for Settlement { receipt, outcome, .. } in batch {
            let row = |fate, delay, stamp| Replacement { receipt, fate, delay, stamp };
            match outcome {
                Outcome::Done => done.push(receipt),
                Outcome::Release => replacements.push(row("release", Duration::ZERO, &no_stamp)),
                Outcome::Replace { successors, .. } => {
                    replacements.extend(successors.iter().map(|successor| match successor {
                        Successor::Retry { after, stamp } => row("retry", *after, stamp),
                        Successor::Dead { stamp } => row("dead", Duration::ZERO, stamp),
                    }));
                }
            }
        }

        let (database, task) = (&self.table.database, self.table.task("settle messages of"));
        if !done.is_empty() {
            done.sort_unstable();
            database.run(Lane::Leases, task, row::query_on(&self.done, done.into_iter())).await?;
        }
        if !replacements.is_empty() {
            replacements.sort_by_key(|row| row.receipt);
            database.run(Lane::Leases, task, self.replace_query(&replacements)).await?;
            self.wake_after(batch);
        }
        Ok(())
    }
}
