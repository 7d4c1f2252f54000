//! Finds the oldest row of a table without stepping over all the rows that have been deleted.
//!
//! While any session holds a snapshot, PostgreSQL keeps each row that is deleted since, and a scan
//! from the start of an index visits them all. So once such scans turn costly, each search (a
//! "look") starts where the last one found the oldest row. The trail is that saved position.
//!
//! That alone would miss a row that commits late, or that is given a time in the past. But such a
//! row has an id that was drawn lately, or by a transaction that was open at the last look. So a
//! look also reads the rows with new ids, and goes further back when such a transaction has ended.

use std::time::Duration;

use busway_core::transport::BrokerError;
use parking_lot::Mutex;
use sqlx::postgres::{PgBindIterExt, PgRow};
use sqlx::{Decode, Encode, FromRow, Postgres, Row, SqlStr, Type};
use tokio::time::Instant;

use super::QueueTable;
use super::ration::Ration;
use crate::database::{Lane, Timestamp};

/// A transaction draws a row's id just before it gets its own. This is ample time for that step.
const SETTLING: Duration = Duration::from_secs(1);

/// Fills in the parts that a statement needs to follow a trail, for a table with this id column.
///
/// Such a statement takes the bus as `$1` and the trail as `$2` to `$6`, and gives one row that
/// ends with the columns of `start`.
pub(super) fn fit(template: &str, id: &str) -> String {
    template
        .replace("{start}", include_str!("start.sql"))
        .replace("{unseen}", include_str!("unseen.sql"))
        .replace("{checkpoint}", include_str!("checkpoint.sql"))
        .replace("{id}", id)
}

/// How far the looks at one table have got. `P` is a position in the index that they scan.
#[derive(Debug)]
pub(super) struct Trail<P>(Mutex<State<P>>);

#[derive(Clone, Debug)]
struct State<P> {
    full_scans: Ration,
    /// No row that the last look saw comes before this.
    reached: Option<P>,
    /// Each row that it did not see has this id or a higher one, unless it is from one of `open`.
    lowest_unseen: i64,
    /// The transactions that were open, each with the lowest id that it can have drawn.
    open: Vec<(i64, i64)>,
    /// An id that had been drawn by that time. After `SETTLING`, `lowest_unseen` moves past it.
    drawn: Option<(i64, Instant)>,
}

impl<P> Trail<P>
where
    P: Copy + Type<Postgres> + for<'a> Encode<'a, Postgres> + for<'a> Decode<'a, Postgres>,
{
    /// Whether a scan from the start is cheap, or has its turn. The caller reports its cost.
    pub(super) fn claim_full_scan(&self) -> bool {
        self.0.lock().full_scans.claim()
    }

    /// Whether dead rows have piled up, so that scans from the start are costly.
    pub(super) fn is_littered(&self) -> bool {
        self.0.lock().full_scans.is_costly()
    }

    /// Records what a scan from the start cost.
    pub(super) fn note_full_scan(&self, cost: Duration) {
        self.0.lock().note_full_scan(cost);
    }

    /// Runs a statement that was [`fit`] for a trail, and reads the first columns of its row.
    pub(super) async fn look<T: for<'r> FromRow<'r, PgRow>>(
        &self,
        table: &QueueTable,
        (lane, verb): (Lane, &'static str),
        sql: &SqlStr,
    ) -> Result<T, BrokerError> {
        // Looks may overlap. Each works on its own copy of the state, and either result is valid.
        let (mut state, from) = {
            let mut state = self.0.lock();
            let is_full = state.full_scans.claim() || state.lowest_unseen == 0;
            (state.clone(), state.reached.filter(|_| !is_full))
        };
        let query = sqlx::query(sql.clone())
            .bind(table.bus())
            .bind(from)
            .bind(state.lowest_unseen)
            .bind(state.open.iter().map(|&(xid, _)| xid).bind_iter())
            .bind(state.open.iter().map(|&(_, lowest_id)| lowest_id).bind_iter())
            .bind(state.full_scans.is_costly());
        let (database, task, began) = (&table.database, table.task(verb), Instant::now());
        let row = database.run(lane, task, query).await?.pop();
        let read = row.ok_or(sqlx::Error::RowNotFound).and_then(|row| {
            state.advance(&row, began)?;
            if from.is_none() {
                let found_at: Timestamp = row.try_get_unchecked("found_at")?;
                state.note_full_scan(found_at.since(row.try_get_unchecked("began_at")?));
            }
            *self.0.lock() = state;
            T::from_row(&row)
        });
        read.map_err(|cause| database.error(task, &cause))
    }
}

impl<P: for<'a> Decode<'a, Postgres>> State<P> {
    fn advance(&mut self, row: &PgRow, began: Instant) -> sqlx::Result<()> {
        let open: Option<Vec<i64>> = row.try_get_unchecked("open_transactions")?;
        let Some(open) = open else { return Ok(()) };
        self.reached = Some(row.try_get_unchecked("reached")?);
        let lowest_id = |xid| {
            let known = self.open.iter().find(|&&(known, _)| known == xid);
            known.map_or(self.lowest_unseen, |&(_, lowest_id)| lowest_id)
        };
        self.open = open.into_iter().map(|xid| (xid, lowest_id(xid))).collect();

        if let Some((id, _)) = self.drawn.take_if(|(_, at)| began - *at >= SETTLING) {
            self.lowest_unseen = self.lowest_unseen.max(id + 1);
        }
        let last_drawn: Option<i64> = row.try_get_unchecked("last_drawn_id")?;
        if last_drawn.is_some_and(|id| id + 1 < self.lowest_unseen) {
            // The table has been made again, or the server has gone back to an earlier state.
            (self.lowest_unseen, self.drawn) = (0, None);
        }
        self.drawn = self.drawn.or(last_drawn.map(|id| (id, Instant::now())));
        Ok(())
    }

    fn note_full_scan(&mut self, cost: Duration) {
        self.full_scans.spend(cost);
        if !self.full_scans.is_costly() {
            *self = Self::new(self.full_scans);
        }
    }
}

impl<P> State<P> {
    fn new(full_scans: Ration) -> Self {
        Self { full_scans, reached: None, lowest_unseen: 0, open: Vec::new(), drawn: None }
    }
}

impl<P> Default for Trail<P> {
    fn default() -> Self {
        Self(Mutex::new(State::new(Ration::default())))
    }
}
