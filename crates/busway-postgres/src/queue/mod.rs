//! A table with the columns of a pgmq queue, served as a [`Receiver`]: an endpoint's queue, a bus's
//! part of the waiting list, or the first message (head) of each group of a grouped list.

mod counter;
mod dead_letters;
mod fetcher;
mod lines;
mod position;
mod ration;
mod receiver;
pub(crate) mod row;
mod sole;
mod spelling;
mod standby;
mod trail;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use busway_core::transport::{BrokerError, DeadLetterCursor, Receiver, Scheduled};
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, Row, SqlSafeStr, SqlStr};

use crate::database::{Database, Lane, Timestamp, limit};

pub use counter::Counter;
pub(crate) use lines::LinesReceiver;
pub(crate) use ration::Ration;
pub use row::envelope;
pub use spelling::SpelledHeaders;

/// The size of a row. A `jsonb` may be stored compressed, and the empty path gives it unpacked.
const JSONB_BYTES: &str = "coalesce(pg_column_size(message #> '{}'), 0) \
                           + coalesce(pg_column_size(headers #> '{}'), 0)";

/// A table of messages, with the table of its dead letters.
#[derive(Clone, Debug)]
pub struct QueueTable {
    database: Database,
    kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Kind {
    Pgmq { queue: String },
    Waiting { bus: String },
    Heads { list: String },
}

impl QueueTable {
    /// The pgmq queue of this name, whose dead letters are in the queue `<name>.dead`.
    pub fn pgmq(database: &Database, queue: String) -> Self {
        Self { database: database.clone(), kind: Kind::Pgmq { queue } }
    }

    pub(crate) fn waiting(database: &Database, bus: &str) -> Self {
        Self { database: database.clone(), kind: Kind::Waiting { bus: bus.to_owned() } }
    }

    pub(crate) fn heads(database: &Database, list: &str) -> Self {
        Self { database: database.clone(), kind: Kind::Heads { list: list.to_owned() } }
    }

    /// Opens the table for one worker.
    pub async fn receiver(self, lease: Duration) -> Result<Box<dyn Receiver>, BrokerError> {
        Ok(Box::new(receiver::TableReceiver::open(self, lease).await?))
    }

    /// Opens the table for its only reader, which takes rows in order.
    pub async fn sole_receiver(self, lease: Duration) -> Result<Box<dyn Receiver>, BrokerError> {
        Ok(Box::new(sole::SoleReceiver::open(self, lease).await?))
    }

    /// Shows up to `max` of the messages that are ready, oldest first.
    pub async fn ready(&self, max: usize) -> Result<Vec<Scheduled>, BrokerError> {
        let sql = "SELECT vt, message, {headers} FROM {table} q \
                   WHERE {ours} AND vt <= statement_timestamp() ORDER BY vt, msg_id LIMIT $2";
        let query = sqlx::query(self.statement(sql)).bind(self.bus()).bind(limit(max));
        let task = self.task("look into");
        let shown = |row: &PgRow| {
            let due: Timestamp = row.try_get_unchecked(0)?;
            Ok(Scheduled::ready(due.system_time(), row::envelope(row, 1)?))
        };
        let rows = self.database.run(Lane::Admin, task, query).await?;
        rows.iter()
            .map(shown)
            .collect::<sqlx::Result<_>>()
            .map_err(|cause| self.database.error(task, &cause))
    }

    /// Opens its dead letters.
    pub async fn dead_letters(self) -> Result<Box<dyn DeadLetterCursor>, BrokerError> {
        Ok(Box::new(dead_letters::Cursor::open(self).await?))
    }

    /// Fits a statement to this table.
    ///
    /// | Placeholder | Stands for |
    /// |---|---|
    /// | `{table}`, `{dead}` | The two tables |
    /// | `{ours}` | The condition that a row is of the bus in `$1` |
    /// | `{bus,}` | The column that a copy keeps to stay in that bus |
    /// | `{, drop key}` | The assignment by which a fetched row gives up its key |
    /// | `{headers}` | A row's headers, as an object with an id unless it is in a line |
    /// | `{behind}` | How many messages wait in other tables to enter this one |
    /// | `{bytes}` | About how large a row is |
    /// | `{start}` | The part that [follows a trail](trail::fit) |
    fn statement(&self, template: &str) -> SqlStr {
        let (table, dead, ours, bus, drop_key) = match &self.kind {
            Kind::Pgmq { queue } => {
                let table = format!("pgmq.\"q_{}", queue.replace('"', "\"\""));
                (format!("{table}\""), format!("{table}.dead\""), "true", "", "")
            }
            Kind::Waiting { .. } => (
                "busway.waiting".into(),
                "busway.parked".into(),
                "bus = $1",
                "bus,",
                ", key = NULL",
            ),
            Kind::Heads { .. } => {
                ("busway.heads".into(), "busway.parked".into(), "bus = $1", "bus,", "")
            }
        };
        let (headers, behind) = match self.kind {
            Kind::Heads { .. } => ("headers", include_str!("behind.sql")),
            _ => (include_str!("headers.sql"), "0"),
        };
        let bytes = match self.kind {
            Kind::Pgmq { .. } => JSONB_BYTES,
            Kind::Waiting { .. } => "octet_length(message) + pg_column_size(headers #> '{}')",
            Kind::Heads { .. } => "octet_length(message) + octet_length(headers)",
        };
        let sql = trail::fit(template, "msg_id")
            .replace("{bytes}", bytes)
            .replace("{ours}", ours)
            .replace("{bus,}", bus)
            .replace("{, drop key}", drop_key)
            .replace("{headers}", headers)
            .replace("{behind}", behind);
        // The names go in last and in one pass, so that nothing in them is read as a placeholder.
        let parts: Vec<_> =
            sql.split("{table}").map(|part| part.replace("{dead}", &dead)).collect();
        AssertSqlSafe(Arc::<str>::from(parts.join(&table))).into_sql_str()
    }

    fn bus(&self) -> &str {
        match &self.kind {
            Kind::Pgmq { .. } => "",
            Kind::Waiting { bus } | Kind::Heads { list: bus } => bus,
        }
    }

    /// The name that notifications give the table.
    async fn name(&self) -> Result<String, BrokerError> {
        match &self.kind {
            Kind::Pgmq { queue } => Ok(format!("q_{queue}")),
            Kind::Waiting { .. } => Ok("waiting".into()),
            Kind::Heads { list } => {
                let query = sqlx::query("SELECT busway.list_signal($1)").bind(list);
                let (name,) = self.database.row(Lane::Leases, self.task("open"), query).await?;
                Ok(name)
            }
        }
    }

    fn fetch_lane(&self) -> Lane {
        match self.kind {
            Kind::Pgmq { .. } | Kind::Heads { .. } => Lane::Leases,
            // If a crash restored a relayed message's key, a cancel would wrongly report success.
            Kind::Waiting { .. } => Lane::DurableLeases,
        }
    }

    /// Describes something done to this table, for an error.
    fn task(&self, verb: &'static str) -> impl fmt::Display + Copy {
        Task { verb, kind: &self.kind }
    }
}

#[derive(Clone, Copy)]
struct Task<'a> {
    verb: &'static str,
    kind: &'a Kind,
}

impl fmt::Display for Task<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Pgmq { queue } => write!(f, "{} the queue `{queue}`", self.verb),
            Kind::Waiting { .. } => write!(f, "{} the waiting list", self.verb),
            Kind::Heads { list } => write!(f, "{} the lines of `{list}`", self.verb),
        }
    }
}
