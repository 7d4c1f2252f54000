//! Reads and writes records.

mod scan;

use std::collections::HashMap;
use std::time::Duration;

use busway_core::store::{Answer, Record, RecordChange, RecordKey, Version, Write};
use sqlx::SqliteConnection;

pub(crate) use scan::scan;

use crate::database::{MOST_ROWS, Renewals, many_rows, micros, now};

/// How long the row of a claim outlasts its expiry, in case it was renewed outside the main file.
const RENEWABLE_FOR: Duration = Duration::from_hours(1);

/// A record that has not expired.
struct Live {
    record: Record,
    /// Its name among the renewals, if it is a claim.
    lease: Option<String>,
}

/// Makes the changes. If any of them writes, the caller has the write lock.
pub(crate) async fn apply(
    connection: &mut SqliteConnection,
    renewals: &Renewals,
    changes: &[RecordChange],
) -> sqlx::Result<Vec<Answer>> {
    const WRITE: &str = "
        INSERT OR REPLACE INTO busway_records (key, kind, version, written, expires, sweep, value)
        SELECT *";
    let mut live = load(connection, renewals, changes).await?;
    let (mut answers, mut writes, now) = (Vec::new(), Vec::new(), now());
    for change in changes {
        let current = live.remove(&key(&change.key)).map(|live| live.record);
        answers.push(match &change.write {
            Some(write) if write.may_replace(current.as_ref()) => {
                writes.push((change, write));
                Answer::Made
            }
            _ => current.into(),
        });
    }
    for writes in writes.chunks(MOST_ROWS) {
        let mut query = many_rows(WRITE, 7, writes.len());
        for (change, write) in writes {
            let kind = if let RecordKey::Named(it) = &change.key { Some(it.kind) } else { None };
            // A deleted record expires in 1970, so that setting the clock back cannot revive it.
            let expires = write.life.map(|it| if it.is_zero() { 0 } else { now + micros(it) });
            let grace = if claim(change).is_some() { micros(RENEWABLE_FOR) } else { 0 };
            let version = write.record.version.to_be_bytes();
            let version = &version[write.record.version.leading_zeros() as usize / 8..];
            query = query.bind(key(&change.key)).bind(kind).bind(version).bind(now).bind(expires);
            query = query.bind(expires.map(|at| at + grace)).bind(&write.record.value);
        }
        query.execute(&mut *connection).await?;
    }
    Ok(answers)
}

/// Makes those changes that only prolong a claim, without the write lock, and says which they were.
/// A handler is cancelled when its claim runs out, just as when its lease does.
pub(crate) async fn renew_claims(
    connection: &mut SqliteConnection,
    renewals: &Renewals,
    changes: &[RecordChange],
) -> sqlx::Result<Vec<bool>> {
    let mut live = load(connection, renewals, changes).await?;
    let leases = Vec::from_iter(changes.iter().map(|change| {
        let (write, live) = (claim(change)?, live.remove(&key(&change.key))?);
        let lease = live.lease.filter(|_| live.record == write.record)?;
        Some((lease, now() + micros(write.life?)))
    }));
    let renewed = renewals.renew(Vec::from_iter(leases.iter().flatten().cloned())).await?;
    Ok(leases.iter().map(|it| it.as_ref().is_some_and(|it| renewed.contains_key(&it.0))).collect())
}

/// The write of a change that takes a claim, or renews one of the same owner.
fn claim(change: &RecordChange) -> Option<&Write> {
    change.write.as_ref().filter(|write| {
        matches!(change.key, RecordKey::Hash(_))
            && !write.durable
            && write.expected == Some(write.record.version)
            && write.life.is_some_and(|life| !life.is_zero())
    })
}

/// The live records on which the changes depend, by key.
async fn load(
    connection: &mut SqliteConnection,
    renewals: &Renewals,
    changes: &[RecordChange],
) -> sqlx::Result<HashMap<Vec<u8>, Live>> {
    type Row = (Vec<u8>, Vec<u8>, String, Option<i64>, Option<String>);
    let depends = |it: &&RecordChange| it.write.as_ref().is_none_or(|it| it.expected.is_some());
    let keys = Vec::from_iter(changes.iter().filter(depends).map(|it| hex::encode(key(&it.key))));
    if keys.is_empty() {
        return Ok(HashMap::new());
    }
    let load = sqlx::query_as(include_str!("load.sql")).bind(crate::database::array(keys));
    let (rows, now): (Vec<Row>, _) = (load.fetch_all(connection).await?, now());
    let has_expired = |row: &Row| row.3.is_some_and(|expires| expires <= now);
    let lapsed = rows.iter().filter(|row| has_expired(row)).filter_map(|row| row.4.clone());
    let lapsed = Vec::from_iter(lapsed);
    let renewed = renewals.revoke(lapsed).await?;
    let is_renewed = |row: &Row| row.4.as_ref().is_some_and(|lease| renewed.contains_key(lease));
    let live = rows.into_iter().filter(|row| !has_expired(row) || is_renewed(row));
    let live = live.map(|(key, bytes, value, _, lease)| {
        (key, Live { record: Record::new(version(&bytes), value), lease })
    });
    Ok(live.collect())
}

fn key(key: &RecordKey) -> Vec<u8> {
    match key {
        RecordKey::Hash(hash) => [&[0][..], hash.as_bytes()].concat(),
        RecordKey::Named(it) => [it.kind, &it.scope, &it.name].join("\0").into_bytes(),
    }
}

fn version(bytes: &[u8]) -> Version {
    bytes.iter().fold(0, |version, byte| version << 8 | Version::from(*byte))
}
