use busway_core::async_trait;
use busway_core::envelope::header::CLEARED_BY_REPLAY;
use busway_core::transport::{BrokerError, DeadLetterCursor, Delivery, Receipt, Remedy};
use sqlx::postgres::PgBindIterExt;

use super::{QueueTable, row};
use crate::database::{Lane, Query, limit};

/// Pages through dead letters by id, and holds nothing in the database.
pub(super) struct Cursor {
    table: QueueTable,
    seen: i64,
    /// The last letter that was there when the cursor was opened.
    last: i64,
}

impl Cursor {
    pub(super) async fn open(table: QueueTable) -> Result<Self, BrokerError> {
        let mut cursor = Self { table, seen: 0, last: 0 };
        let query = cursor.query("SELECT coalesce(max(msg_id), 0) FROM {dead} WHERE {ours}");
        let task = cursor.table.task("open the dead letters of");
        (cursor.last,) = cursor.table.database.row(Lane::Writes, task, query).await?;
        Ok(cursor)
    }

    fn query(&self, template: &str) -> Query {
        sqlx::query(self.table.statement(template)).bind(self.table.bus())
    }

    fn query_on(&self, template: &str, receipts: &[Receipt]) -> Query {
        self.query(template).bind(receipts.iter().map(row::msg_id).bind_iter())
    }
}

#[async_trait]
impl DeadLetterCursor for Cursor {
    async fn next(&mut self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        let query = self
            .query(include_str!("dead_page.sql"))
            .bind(self.seen)
            .bind(self.last)
            .bind(limit(max));
        let (database, task) = (&self.table.database, self.table.task("read the dead letters of"));
        let rows = database.run(Lane::Writes, task, query).await?;
        let page: sqlx::Result<Vec<_>> = rows.iter().map(row::delivery).collect();
        let page = page.map_err(|cause| database.error(task, &cause))?;
        self.seen = page.last().map_or(self.seen, |letter| row::msg_id(&letter.receipt));
        Ok(page)
    }

    async fn settle(&mut self, receipts: &[Receipt], remedy: Remedy) -> Result<(), BrokerError> {
        let (query, verb) = match remedy {
            Remedy::Replay => (
                self.query_on(include_str!("replay.sql"), receipts).bind(CLEARED_BY_REPLAY),
                "replay the dead letters of",
            ),
            Remedy::Remove => (
                self.query_on("DELETE FROM {dead} WHERE {ours} AND msg_id = ANY ($2)", receipts),
                "remove the dead letters of",
            ),
        };
        self.table.database.run(Lane::Writes, self.table.task(verb), query).await.map(drop)
    }
}
