//! Timed lists are rows of `busway.waiting`.

use busway_core::store::{
    Answer, BrokerError, Connection, Due, Peek, RecordChange, RecordKey, Scheduled, TimedChange,
};
use sqlx::Row;
use sqlx::postgres::{PgBindIterExt, PgRow};

use super::records;
use crate::database::{Database, JsonHeaders, Lane, Query, Timestamp, due_at, limit};
use crate::queue::row;

pub(super) const CHANGE: &str = "change the waiting list";

/// Makes changes that have no guard.
pub(super) async fn change(
    database: &Database,
    list: &str,
    changes: &[TimedChange],
    transaction: Option<&mut Connection>,
) -> Result<Vec<Answer>, BrokerError> {
    let sql = "SELECT ARRAY(SELECT busway.change_waiting($1, $2, $3, $4, $5, $6, $7)) \
               WHERE coalesce(busway.database_id() = $8, true)";
    let query = || bind(sqlx::query(sql), list, changes);
    let (yeses,) = database.join(transaction, CHANGE, query).await?;
    Ok(answers(changes, yeses))
}

/// Adds entries that each have a guard.
pub(super) async fn add_guarded(
    database: &Database,
    list: &str,
    changes: &[TimedChange],
    transaction: Option<&mut Connection>,
) -> Result<Vec<Answer>, BrokerError> {
    let guards = changes.iter().map(|change| match change.entry()?.guard.as_deref()? {
        RecordChange { key: RecordKey::Named(key), write, .. } => Some((&**key, write.as_ref())),
        _ => None,
    });
    let guards: Vec<_> =
        guards.collect::<Option<_>>().ok_or(BrokerError::refused("a guard must have a name"))?;
    let sql = include_str!("add_guarded.sql");
    let query = || bind(records::change_named(sql, &guards, false), list, changes);
    Ok(records::named_answers(database.join(transaction, CHANGE, query).await?).collect())
}

/// `yeses` are the places, from 1, of the changes that found an entry under their key.
pub(super) fn answers(changes: &[TimedChange], yeses: Vec<i64>) -> Vec<Answer> {
    let unless_found =
        |change: &TimedChange| change.entry().map_or(Answer::Absent, |_| Answer::Made);
    let mut answers = Vec::from_iter(changes.iter().map(unless_found));
    yeses.into_iter().for_each(|place| answers[place as usize - 1] = Answer::Made);
    answers
}

/// Binds the arguments of `busway.change_waiting`.
pub(super) fn bind(query: Query, list: &str, changes: &[TimedChange]) -> Query {
    let entries = changes.iter().map(TimedChange::entry);
    let dues = (entries.clone().enumerate())
        .map(|(place, entry)| due_at(entry.map_or(Due::Now, |entry| entry.due), place));
    query
        .bind(list)
        .bind(entries.clone().map(|entry| entry.map_or("cancel", |_| "add")).bind_iter())
        .bind(changes.iter().map(TimedChange::key).bind_iter())
        .bind(dues.clone().map(|(time, _)| time).bind_iter())
        .bind(dues.map(|(_, delay)| delay).bind_iter())
        .bind(entries.clone().map(|entry| Some(&*entry?.envelope.body)).bind_iter())
        .bind(entries.map(|entry| Some(JsonHeaders(&entry?.envelope.headers))).bind_iter())
}

pub(super) async fn peek(
    database: &Database,
    list: &str,
    which: Peek<'_>,
) -> Result<Vec<Scheduled>, BrokerError> {
    const FIRST: &str = "SELECT key, vt, message, headers FROM busway.waiting \
                         WHERE bus = $1 AND key IS NOT NULL ORDER BY vt LIMIT $2";
    // Unlike `=`, this test of the bus keeps the planner from choosing the index of due times.
    const BY_KEY: &str = "SELECT key, vt, message, headers FROM busway.waiting \
                          WHERE bus IS NOT DISTINCT FROM $1 AND key = $2";
    let (lane, query) = match which.key {
        None => (Lane::Admin, sqlx::query(FIRST).bind(list).bind(limit(which.max))),
        Some(key) => (Lane::Leases, sqlx::query(BY_KEY).bind(list).bind(key)),
    };
    read(database, lane, query).await
}

/// Runs a statement whose rows are a key, a due time, a body and headers.
pub(super) async fn read(
    database: &Database,
    lane: Lane,
    query: Query,
) -> Result<Vec<Scheduled>, BrokerError> {
    const TASK: &str = "list waiting messages";
    let read = |row: &PgRow| {
        let due: Timestamp = row.try_get(1)?;
        Ok(Scheduled::new(row.try_get(0)?, due.system_time(), row::envelope(row, 2)?))
    };
    let rows = database.run(lane, TASK, query).await?;
    rows.iter().map(read).collect::<sqlx::Result<_>>().map_err(|cause| database.error(TASK, &cause))
}
