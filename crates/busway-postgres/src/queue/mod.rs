//! A table with the columns of a pgmq queue, served as a [`Receiver`]: an endpoint's queue, or
//! a bus's part of the waiting list.

mod dead_letters;
mod position;
mod receiver;
pub(crate) mod row;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use busway_core::transport::{BrokerError, DeadLetterCursor, Receiver};
use sqlx::{AssertSqlSafe, SqlSafeStr, SqlStr};

use crate::database::{Database, Lane};

/// A table of messages, with the table of its dead letters.
#[derive(Clone, Debug)]
pub struct QueueTable {
    database: Database,
    kind: Kind,
}

#[derive(Clone, Debug)]
enum Kind {
    Pgmq { queue: String },
    Waiting { bus: String },
}

impl QueueTable {
    /// The pgmq queue of this name, whose dead letters are in the queue `<name>.dead`.
    pub fn pgmq(database: &Database, queue: String) -> Self {
        Self { database: database.clone(), kind: Kind::Pgmq { queue } }
    }

    pub(crate) fn waiting(database: &Database, bus: &str) -> Self {
        Self { database: database.clone(), kind: Kind::Waiting { bus: bus.to_owned() } }
    }

    /// Opens the table for one worker.
    pub async fn receiver(self, lease: Duration) -> Box<dyn Receiver> {
        Box::new(receiver::TableReceiver::open(self, lease).await)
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
    /// | `{headers}` | A row's headers, as an object with an id |
    pub fn statement(&self, template: &str) -> SqlStr {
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
        };
        let sql = template
            .replace("{ours}", ours)
            .replace("{bus,}", bus)
            .replace("{, drop key}", drop_key)
            .replace("{headers}", include_str!("headers.sql"));
        // The names go in last and in one pass, so that nothing in them is read as a placeholder.
        let parts: Vec<_> =
            sql.split("{table}").map(|part| part.replace("{dead}", &dead)).collect();
        AssertSqlSafe(Arc::<str>::from(parts.join(&table))).into_sql_str()
    }

    fn bus(&self) -> &str {
        match &self.kind {
            Kind::Pgmq { .. } => "",
            Kind::Waiting { bus } => bus,
        }
    }

    /// The name that notifications give the table.
    fn name(&self) -> String {
        match &self.kind {
            Kind::Pgmq { queue } => format!("q_{queue}"),
            Kind::Waiting { .. } => "waiting".into(),
        }
    }

    fn fetch_lane(&self) -> Lane {
        match self.kind {
            Kind::Pgmq { .. } => Lane::Leases,
            // If a crash gave a relayed message its key back, cancelling it would seem to win.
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
        }
    }
}
