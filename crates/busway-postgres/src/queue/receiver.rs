use std::time::Duration;

use busway_core::async_trait;
use busway_core::envelope::Headers;
use busway_core::transport::{
    BrokerError, Delivery, Outcome, Receipt, Receiver, Settlement, Successor,
};
use parking_lot::Mutex;
use sqlx::postgres::{PgBindIterExt, PgRow};
use sqlx::{Row, SqlStr};
use tokio::time::{Instant, timeout};

use super::position::{Position, RESCAN, Scan};
use super::{QueueTable, row};
use crate::database::{JsonHeaders, Lane, Query, Timestamp, Watch, interval, limit};

/// A row's `vt` is its due time and then its lease's end, and its `read_ct` is the fence.
///
/// Statements get their receipts sorted, so that two of them lock rows in the same order.
pub(super) struct TableReceiver {
    pub(super) table: QueueTable,
    lease: Duration,
    pub(super) watch: Watch,
    position: Mutex<Position>,
    fetch: SqlStr,
    renew: SqlStr,
    done: SqlStr,
    replace: SqlStr,
}

/// A row to be written in place of a held one.
struct Replacement<'a> {
    receipt: Receipt,
    fate: &'static str,
    delay: Duration,
    stamp: &'a Headers,
}

impl TableReceiver {
    pub(super) async fn open(table: QueueTable, lease: Duration) -> Result<Self, BrokerError> {
        Ok(Self {
            lease,
            watch: table.database.watch(&table.name().await?).await,
            position: Mutex::new(Position::new()),
            fetch: table.statement(include_str!("fetch.sql")),
            renew: table.statement(include_str!("renew.sql")),
            done: table.statement(include_str!("done.sql")),
            replace: table.statement(include_str!("replace.sql")),
            table,
        })
    }

    /// Behind a pooler no notification comes, and what a settlement adds would wait for the poll.
    pub(super) fn wake_after(&self, batch: &[Settlement]) {
        let released = batch.iter().any(|settled| matches!(settled.outcome, Outcome::Release));
        self.watch.raise(if released { Timestamp::MIN } else { Timestamp::MAX });
    }

    /// Fetches, given what was taken from the watch.
    pub(super) async fn fetch_announced(
        &self,
        max: usize,
        announced: Option<Timestamp>,
    ) -> Result<Vec<Delivery>, BrokerError> {
        let (mut deliveries, is_all) = self.scan(max, announced).await?;
        if !is_all {
            self.position.lock().forget();
            match self.scan(max - deliveries.len(), None).await {
                Ok((earlier, _)) => drop(deliveries.splice(..0, earlier)),
                Err(error) if deliveries.is_empty() => return Err(error),
                // These are leased already, and the next wait ends at once.
                Err(_) => {}
            }
        }
        Ok(deliveries)
    }

    /// Leases up to `max` rows, and says whether that is all that a fetch can do.
    async fn scan(
        &self,
        max: usize,
        announced: Option<Timestamp>,
    ) -> Result<(Vec<Delivery>, bool), BrokerError> {
        let scan = self.position.lock().start(announced);
        let query = sqlx::query(self.fetch.clone())
            .bind(self.table.bus())
            .bind(scan.from)
            .bind(limit(max))
            .bind(interval(self.lease))
            .bind(interval(scan.look_ahead));
        let (database, task) = (&self.table.database, self.table.task("fetch from"));
        let rows = database.run(self.table.fetch_lane(), task, query).await;
        let deliveries = rows
            .and_then(|rows| self.read(rows, scan).map_err(|cause| database.error(task, &cause)))
            .inspect_err(|_| self.position.lock().forget())?;
        let is_all = scan.conclusive || deliveries.len() == max;
        Ok((deliveries, is_all))
    }

    fn read(&self, rows: Vec<PgRow>, scan: Scan) -> sqlx::Result<Vec<Delivery>> {
        let mut summary = None;
        let mut taken = Vec::with_capacity(rows.len());
        for row in &rows {
            let due: Timestamp = row.try_get_unchecked(5)?;
            match row.try_get_unchecked::<Option<i64>, _>(0)? {
                Some(id) => taken.push((due, id, row)),
                None => summary = Some((due, row)),
            }
        }
        taken.sort_unstable_by_key(|&(due, id, _)| (due, id));

        if let Some((started, summary)) = summary {
            let next_due: Option<Timestamp> = summary.try_get_unchecked("next_due")?;
            let clock = summary.try_get_unchecked("clock")?;
            let reasons_to_look = [
                next_due.map(|due| due.since(clock)),
                // Whoever had them locked has given them a lease that we did not see, or none.
                summary.try_get::<bool, _>("passed_over")?.then_some(RESCAN),
                (!taken.is_empty()).then_some(self.lease),
            ];
            let quiet_for = reasons_to_look.into_iter().flatten().fold(scan.look_ahead, Ord::min);
            self.position.lock().short(started, quiet_for);
        } else {
            self.position.lock().full(taken.last().map_or(scan.from, |&(due, ..)| due));
        }

        let mut deliveries = Vec::with_capacity(taken.len());
        for (_, _, row) in taken {
            deliveries.push(row::delivery(row)?);
        }
        Ok(deliveries)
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
        self.fetch_announced(max, self.watch.take()).await
    }

    async fn wait(&self, _max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        let next_due = self.position.lock().wait(poll);
        let until_due = next_due.map_or(poll, |due| due - Instant::now()).min(poll);
        let announced =
            !until_due.is_zero() && timeout(until_due, self.watch.raised()).await.is_ok();
        if announced || until_due < poll {
            self.position.lock().woken();
        }
        Ok(Vec::new())
    }

    async fn renew(&self, receipts: &[Receipt]) -> Result<Vec<Receipt>, BrokerError> {
        let mut receipts = receipts.to_vec();
        receipts.sort_unstable();
        let query = row::query_on(&self.renew, receipts.iter().copied()).bind(interval(self.lease));
        let task = self.table.task("renew leases in");
        let mut renewed: Vec<(i64,)> = self.table.database.rows(Lane::Leases, task, query).await?;
        renewed.sort_unstable();
        let lost =
            (1..).zip(receipts).filter(|&(place, _)| renewed.binary_search(&(place,)).is_err());
        Ok(lost.map(|(_, receipt)| receipt).collect())
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        let no_stamp = Headers::new();
        let (mut done, mut replacements) = (Vec::with_capacity(batch.len()), Vec::new());
        for &Settlement { receipt, ref outcome } in batch {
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
