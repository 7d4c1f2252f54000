use std::time::Duration;

use busway_core::transport::{BrokerError, Delivery, FETCH_BYTES};
use parking_lot::Mutex;
use sqlx::postgres::PgRow;
use sqlx::{Row, SqlStr};

use super::position::{Position, RESCAN, Scan};
use super::trail::Trail;
use super::{QueueTable, row};
use crate::database::{Lane, Timestamp, interval, limit};

/// Leases the rows of a table as they fall due.
pub(super) struct Fetcher {
    table: QueueTable,
    lease: Duration,
    pub(super) position: Mutex<Position>,
    pub(super) trail: Trail<Timestamp>,
    find_start: SqlStr,
    fetch: SqlStr,
}

impl Fetcher {
    pub(super) fn new(table: &QueueTable, lease: Duration) -> Self {
        Self {
            table: table.clone(),
            lease,
            position: Mutex::new(Position::new()),
            trail: Trail::default(),
            find_start: table.statement("WITH {start} SELECT * FROM start"),
            fetch: table.statement(include_str!("fetch.sql")),
        }
    }

    /// Fetches rows. `announced` is the earliest due time notified since the last fetch.
    pub(super) async fn fetch(
        &self,
        max: usize,
        announced: Option<Timestamp>,
    ) -> Result<Vec<Delivery>, BrokerError> {
        let (mut deliveries, is_all) = self.scan(max, FETCH_BYTES, announced).await?;
        if !is_all {
            self.position.lock().forget();
            let bytes: usize = deliveries.iter().map(|delivery| delivery.envelope.size()).sum();
            match self.scan(max - deliveries.len(), FETCH_BYTES.saturating_sub(bytes), None).await {
                Ok((earlier, _)) => drop(deliveries.splice(..0, earlier)),
                Err(error) if deliveries.is_empty() => return Err(error),
                // Return the rows that are already leased. The next wait ends at once.
                Err(_) => {}
            }
        }
        Ok(deliveries)
    }

    /// Leases up to `max` rows or about `bytes`, and says whether that is all that a fetch can do.
    async fn scan(
        &self,
        max: usize,
        bytes: usize,
        announced: Option<Timestamp>,
    ) -> Result<(Vec<Delivery>, bool), BrokerError> {
        let mut scan = self.position.lock().start(announced);
        let leased = async {
            if scan.from == Timestamp::MIN && !self.trail.claim_full_scan() {
                let purpose = (Lane::Leases, "fetch from");
                let (oldest,) = self.trail.look(&self.table, purpose, &self.find_start).await?;
                let announced = announced.filter(|&time| time != Timestamp::MIN);
                scan.from = announced.map_or(oldest, |time| time.min(oldest));
            }
            let query = sqlx::query(self.fetch.clone())
                .bind(self.table.bus())
                .bind(scan.from)
                .bind(limit(max))
                .bind(interval(self.lease))
                .bind(interval(scan.look_ahead))
                .bind(limit(bytes));
            let (database, task) = (&self.table.database, self.table.task("fetch from"));
            let rows = database.run(self.table.fetch_lane(), task, query).await?;
            self.read(rows, scan).map_err(|cause| database.error(task, &cause))
        };
        leased.await.inspect_err(|_| self.position.lock().forget())
    }

    fn read(&self, mut rows: Vec<PgRow>, scan: Scan) -> sqlx::Result<(Vec<Delivery>, bool)> {
        let summary = rows.pop().ok_or(sqlx::Error::RowNotFound)?;
        let mut taken = Vec::with_capacity(rows.len());
        for row in &rows {
            let due: Timestamp = row.try_get_unchecked(5)?;
            taken.push((due, row.try_get_unchecked::<i64, _>(0)?, row));
        }
        taken.sort_unstable_by_key(|&(due, id, _)| (due, id));

        let time = |column| summary.try_get_unchecked::<Timestamp, _>(column);
        let started = time("vt")?;
        if scan.from == Timestamp::MIN {
            self.trail.note_full_scan(time("scanned_at")?.since(started));
        }
        let is_full = summary.try_get("is_full")?;
        if is_full {
            self.position.lock().full(taken.last().map_or(scan.from, |&(due, ..)| due));
        } else {
            let next_due: Option<Timestamp> = summary.try_get_unchecked("next_due")?;
            let clock = time("clock")?;
            let reasons_to_look = [
                next_due.map(|due| due.since(clock)),
                // Skipped rows were locked by another session, which may not have leased them.
                summary.try_get::<bool, _>("passed_over")?.then_some(RESCAN),
                (!taken.is_empty()).then_some(self.lease),
            ];
            let quiet_for = reasons_to_look.into_iter().flatten().fold(scan.look_ahead, Ord::min);
            let mut position = self.position.lock();
            position.looked_ahead(scan, clock.since(time("looking_at")?));
            position.short(started, quiet_for);
        }

        let mut deliveries = Vec::with_capacity(taken.len());
        for (_, _, row) in taken {
            deliveries.push(row::delivery(row)?);
        }
        Ok((deliveries, is_full || scan.conclusive))
    }
}
