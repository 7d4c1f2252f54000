use busway_core::envelope::Envelope;
use busway_core::store::{Scheduled, WaitingChange};
use busway_core::transport::{BrokerError, Due};
use sqlx::Row;
use sqlx::postgres::{PgBindIterExt, PgRow};

use crate::database::{Database, JsonHeaders, Lane, Query, Timestamp, due_at, limit};
use crate::queue::row;

pub(super) async fn change(
    database: &Database,
    bus: &str,
    changes: &[WaitingChange],
) -> Result<Vec<bool>, BrokerError> {
    let query = change_query(bus, changes);
    let yeses: Vec<(i64,)> = database.rows(Lane::Writes, "change the waiting list", query).await?;
    let mut answers = vec![false; changes.len()];
    for (place,) in yeses {
        answers[place as usize - 1] = true;
    }
    Ok(answers)
}

fn change_query(bus: &str, changes: &[WaitingChange]) -> Query {
    let parts = changes.iter().map(Parts::of);
    let dues = parts.clone().enumerate().map(|(place, parts)| due_at(parts.due, place));
    let envelopes = parts.clone().map(|parts| parts.envelope);
    sqlx::query("SELECT busway.change_waiting($1, $2, $3, $4, $5, $6, $7)")
        .bind(bus)
        .bind(parts.clone().map(|parts| parts.action).bind_iter())
        .bind(parts.map(|parts| parts.name).bind_iter())
        .bind(dues.clone().map(|(time, _)| time).bind_iter())
        .bind(dues.map(|(_, delay)| delay).bind_iter())
        .bind(envelopes.clone().map(|envelope| Some(&*envelope?.body)).bind_iter())
        .bind(envelopes.map(|envelope| Some(JsonHeaders(&envelope?.headers))).bind_iter())
}

/// A change, as `busway.change_waiting` takes it.
struct Parts<'a> {
    action: &'static str,
    name: Option<&'a str>,
    due: Due,
    envelope: Option<&'a Envelope>,
}

impl<'a> Parts<'a> {
    fn of(change: &'a WaitingChange) -> Self {
        match change {
            WaitingChange::Add { key, due, envelope } => {
                Self { action: "add", name: key.as_deref(), due: *due, envelope: Some(envelope) }
            }
            WaitingChange::Cancel { key } => {
                Self { action: "cancel", name: Some(key), due: Due::Now, envelope: None }
            }
            WaitingChange::Tick { name, tick, envelope } => {
                let due = Due::At(*tick);
                Self { action: "tick", name: Some(name), due, envelope: Some(envelope) }
            }
        }
    }
}

pub(super) async fn scheduled(
    database: &Database,
    bus: &str,
    max: usize,
) -> Result<Vec<Scheduled>, BrokerError> {
    const TASK: &str = "list scheduled messages";
    let query = sqlx::query(
        "SELECT key, vt, message, headers FROM busway.waiting \
         WHERE bus = $1 AND key IS NOT NULL ORDER BY vt LIMIT $2",
    );
    let rows = database.run(Lane::Admin, TASK, query.bind(bus).bind(limit(max))).await?;
    let read = |row: &PgRow| {
        let due: Timestamp = row.try_get(1)?;
        Ok(Scheduled {
            key: row.try_get(0)?,
            due: due.system_time(),
            envelope: row::envelope(row, 2)?,
        })
    };
    rows.iter().map(read).collect::<sqlx::Result<_>>().map_err(|cause| database.error(TASK, &cause))
}
