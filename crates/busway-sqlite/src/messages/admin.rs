//! Counting, showing and moving messages, and going through dead letters.

use busway_core::async_trait;
use busway_core::envelope::header::CLEARED_BY_REPLAY;
use busway_core::transport::{
    BrokerError, DeadLetterCursor, Delivery, Depth, Peek, Receipt, Remedy, Scheduled,
};
use sqlx::sqlite::SqliteRow;
use sqlx::{FromRow, Row, SqliteConnection};

use super::envelope::{delivery, envelope, receipts};
use super::{GROUPED, insert};
use crate::database::{Database, Terms, array, limit, now, object, span, time};

pub(crate) async fn depth(database: &Database, queue: &str) -> Result<Depth, BrokerError> {
    let query = sqlx::query(include_str!("depth.sql")).bind(queue).bind(now());
    let rows = database.rows::<(u64, u64, u64, u64, Option<i64>)>(query).await?;
    let (ready, held, delayed, dead, oldest) = rows.into_iter().next().unwrap_or_default();
    Ok(Depth::new(ready, dead).with_details(held, delayed, oldest.map(|at| span(now() - at))))
}

struct Keyed(Scheduled);
impl FromRow<'_, SqliteRow> for Keyed {
    fn from_row(row: &SqliteRow) -> sqlx::Result<Self> {
        Ok(Self(Scheduled::new(row.try_get(2)?, time(row.try_get(3)?), envelope(row)?)))
    }
}

pub(crate) async fn ready(
    database: &Database,
    queue: &str,
    max: usize,
) -> Result<Vec<Scheduled>, BrokerError> {
    let query = sqlx::query(
        "SELECT headers, body, '', at FROM busway_messages INDEXED BY busway_by_state
         WHERE queue = ? AND state IN (0, 2) AND at <= ? ORDER BY state, at, id LIMIT ? + 0",
    );
    let rows = database.rows(query.bind(queue).bind(now()).bind(limit(max))).await?;
    Ok(rows.into_iter().map(|Keyed(scheduled)| scheduled).collect())
}

pub(crate) async fn peek(
    database: &Database,
    queue: &str,
    which: Peek<'_>,
) -> Result<Vec<Scheduled>, BrokerError> {
    if which.counts_groups {
        let largest = sqlx::query(
            "SELECT grp, count(*) FROM busway_messages INDEXED BY busway_by_group
             WHERE queue = ? AND grp NOT NULL AND instr(grp, ?) AND substr(grp, 1, 1) <> char(1)
             GROUP BY grp ORDER BY 2 DESC, 1 LIMIT ? + 0",
        );
        let rows =
            database.rows(largest.bind(queue).bind(which.key).bind(limit(which.max))).await?;
        return Ok(rows.into_iter().map(|(name, count)| Scheduled::group(name, count)).collect());
    }
    let query = sqlx::query(if queue.starts_with(GROUPED) {
        "SELECT headers, body, grp, due FROM busway_messages INDEXED BY busway_by_group
         WHERE queue = ?1 AND grp = ?3 AND state <> 1 ORDER BY rank, id LIMIT ?2 + 0"
    } else if which.key.is_some() {
        "SELECT headers, body, key, due FROM busway_messages INDEXED BY busway_by_key
         WHERE queue = ?1 AND key = ?3"
    } else {
        "SELECT headers, body, key, due FROM busway_messages INDEXED BY busway_keyed_by_due
         WHERE queue = ?1 AND key NOT NULL ORDER BY due, id LIMIT ?2 + 0"
    });
    let rows = database.rows(query.bind(queue).bind(limit(which.max)).bind(which.key)).await?;
    Ok(rows.into_iter().map(|Keyed(scheduled)| scheduled).collect())
}

pub(crate) async fn move_messages(
    connection: &mut SqliteConnection,
    (from, to, max): &(String, String, usize),
) -> sqlx::Result<usize> {
    let first = sqlx::query_as(if from.starts_with(GROUPED) {
        "SELECT id, grp FROM busway_messages INDEXED BY busway_by_group
         WHERE queue = ? AND grp NOT NULL ORDER BY grp, rank, id LIMIT ? + 0"
    } else {
        "SELECT id, grp FROM busway_messages INDEXED BY busway_by_state
         WHERE queue = ? ORDER BY state, at, id LIMIT ? + 0"
    });
    let first: Vec<(i64, Option<String>)> =
        first.bind(from).bind(limit(*max)).fetch_all(&mut *connection).await?;
    let (ids, groups) = (array(first.iter().map(|it| it.0)), array(first.iter().map(|it| &it.1)));
    let copy = sqlx::query(include_str!("move.sql")).bind(ids).bind(to).bind(now());
    copy.execute(&mut *connection).await?;
    insert::advance(connection, from, &groups).await?;
    insert::advance(connection, to, &groups).await?;
    Ok(first.len())
}

pub(crate) async fn dead_letters(
    database: &Database,
    queue: &str,
) -> Result<Box<dyn DeadLetterCursor>, BrokerError> {
    let last = sqlx::query(
        "SELECT max(at) FROM busway_messages INDEXED BY busway_by_state
         WHERE queue = ? AND state = 4",
    );
    let last = database.rows(last.bind(queue)).await?.pop().and_then(|(last,)| last);
    Ok(Box::new(Cursor { database: database.clone(), queue: queue.into(), seen: (0, 0), last }))
}

struct Cursor {
    database: Database,
    queue: String,
    /// The time of death and the id of the latest letter that it has given.
    seen: (i64, i64),
    /// The latest time of death when it was opened.
    last: Option<i64>,
}

struct Letter(Delivery, (i64, i64));

impl FromRow<'_, SqliteRow> for Letter {
    fn from_row(row: &SqliteRow) -> sqlx::Result<Self> {
        Ok(Self(delivery(row)?, (row.try_get("at")?, row.try_get("id")?)))
    }
}

#[async_trait]
impl DeadLetterCursor for Cursor {
    async fn next(&mut self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        let page = sqlx::query(include_str!("dead_page.sql")).bind(&self.queue).bind(limit(max));
        let page = page.bind(self.seen.0).bind(self.seen.1).bind(self.last);
        let page: Vec<Letter> = self.database.rows(page).await?;
        self.seen = page.last().map_or(self.seen, |letter| letter.1);
        Ok(page.into_iter().map(|letter| letter.0).collect())
    }

    async fn settle(&mut self, letters: &[Receipt], remedy: Remedy) -> Result<(), BrokerError> {
        let statement = match remedy {
            Remedy::Replay => with_current!("replay.sql"),
            Remedy::Remove => with_current!("remove.sql"),
        };
        let data = (statement, receipts(letters));
        let settled = self.database.write(Terms::DURABLE, data, |(statement, letters), on| {
            let cleared = object(CLEARED_BY_REPLAY.iter().map(|name| (name, ())));
            Box::pin(sqlx::query(*statement).bind(letters).bind(now()).bind(cleared).execute(on))
        });
        settled.await.map(drop)
    }
}
