use std::time::SystemTime;

use busway_core::envelope::Envelope;
use busway_core::store::{Connection, Scheduled, WaitingChange};
use busway_core::transport::{BrokerError, Due};
use sqlx::Row;
use sqlx::postgres::{PgBindIterExt, PgRow};

use crate::database::{Database, JsonHeaders, Lane, Query, Timestamp, due_at, limit};
use crate::queue::row;

pub(super) const CHANGE: &str = "change the waiting list";

pub(super) async fn change(
    database: &Database,
    bus: &str,
    changes: &[WaitingChange],
) -> Result<Vec<bool>, BrokerError> {
    let sql = "SELECT ARRAY(SELECT busway.change_waiting($1, $2, $3, $4, $5, $6, $7))";
    let (yeses,) = database.row(Lane::Writes, CHANGE, change_query(sql, bus, changes)).await?;
    Ok(answers(changes, yeses))
}

pub(super) async fn change_in(
    database: &Database,
    connection: &mut Connection,
    bus: &str,
    changes: &[WaitingChange],
) -> Result<Vec<bool>, BrokerError> {
    let sql = "SELECT ARRAY(SELECT busway.change_waiting($1, $2, $3, $4, $5, $6, $7)) \
               WHERE busway.database_id() = $8";
    let (yeses,) = database.join(connection, CHANGE, || change_query(sql, bus, changes)).await?;
    Ok(answers(changes, yeses))
}

pub(super) async fn record_rule(
    database: &Database,
    bus: &str,
    name: &str,
    rule: &str,
    latest: SystemTime,
) -> Result<(), BrokerError> {
    let (latest, _) = due_at(Due::At(latest), 0);
    let query = sqlx::query(include_str!("record_rule.sql")).bind(bus).bind(name).bind(rule);
    database.run(Lane::Writes, "record a schedule's rule", query.bind(latest)).await.map(drop)
}

pub(super) async fn has_key(
    database: &Database,
    bus: &str,
    key: &str,
) -> Result<bool, BrokerError> {
    // Unlike `=`, this test of the bus cannot draw the plan to the index of due times.
    let sql = "SELECT FROM busway.waiting WHERE key = $1 AND bus IS NOT DISTINCT FROM $2";
    let query = sqlx::query(sql).bind(key).bind(bus);
    Ok(!database.run(Lane::Leases, "look for a scheduled message", query).await?.is_empty())
}

pub(super) fn answers(changes: &[WaitingChange], yeses: Vec<i64>) -> Vec<bool> {
    let mut answers = vec![false; changes.len()];
    for place in yeses {
        answers[place as usize - 1] = true;
    }
    answers
}

pub(super) fn change_query(sql: &'static str, bus: &str, changes: &[WaitingChange]) -> Query {
    let parts = changes.iter().map(Parts::of);
    let dues = parts.clone().enumerate().map(|(place, parts)| due_at(parts.due, place));
    let envelopes = parts.clone().map(|parts| parts.envelope);
    sqlx::query(sql)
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
