//! Records under a hash are rows of `busway.marks`, and named ones are rows of `busway.records`.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use busway_core::store::{
    Answer, BrokerError, Connection, Page, Record, RecordChange, RecordKey, RecordName, Scan,
    Scanned, Write,
};
use sqlx::postgres::PgBindIterExt;
use uuid::Uuid;

use crate::database::{Database, Lane, Query, Timestamp, interval, limit};

const TASK: &str = "change records";
const WRITE_HASHED: &str = concat!(
    include_str!("write_hashed.sql"),
    "SELECT ARRAY(SELECT key FROM written) WHERE coalesce(busway.database_id() = $6, true)"
);

/// What `change_named.sql` gives: whether each change was made, and the version and value found.
pub(super) type NamedRow = (Vec<bool>, Vec<Option<Uuid>>, Vec<Option<String>>);

pub(super) async fn change(
    database: &Database,
    changes: &[RecordChange],
    mut transaction: Option<&mut Connection>,
) -> Result<Vec<Answer>, BrokerError> {
    let mut written = Vec::new();
    if changes.iter().any(|it| matches!(it.key, RecordKey::Hash(_)) && it.write.is_some()) {
        let in_transaction = transaction.is_some();
        let query = || write_hashed(WRITE_HASHED, changes, in_transaction);
        (written,) = database.join(transaction.as_deref_mut(), TASK, query).await?;
    }
    finish(database, changes, written, transaction).await
}

/// Binds the writes of records under a hash, for a statement that begins with `write_hashed.sql`.
pub(super) fn write_hashed(sql: &'static str, changes: &[RecordChange], must_last: bool) -> Query {
    // Rows are locked in the order of their keys, so that two batches cannot deadlock.
    let writes = BTreeMap::from_iter(changes.iter().filter_map(|change| match change.key {
        RecordKey::Hash(hash) => Some((hash, change.write.as_ref()?)),
        RecordKey::Named(_) => None,
    }));
    let life = |write: &&Write| interval(write.life.unwrap_or(Duration::MAX));
    sqlx::query(sql)
        .bind(writes.keys().bind_iter())
        .bind(writes.values().map(|write| Uuid::from_u128(write.record.version)).bind_iter())
        .bind(writes.values().map(life).bind_iter())
        .bind(writes.values().map(|write| write.expected.map(Uuid::from_u128)).bind_iter())
        .bind(must_last || writes.values().any(|write| write.durable))
}

/// Answers the changes, given the hashes that have been `written`. It reads the other hashes, and
/// makes the changes to named records.
pub(super) async fn finish(
    database: &Database,
    changes: &[RecordChange],
    mut written: Vec<Uuid>,
    mut transaction: Option<&mut Connection>,
) -> Result<Vec<Answer>, BrokerError> {
    written.sort_unstable();
    let mut answers = vec![Answer::Made; changes.len()];
    let (mut unread, mut named) = (HashMap::new(), Vec::new());
    for (change, answer) in changes.iter().zip(&mut answers) {
        match &change.key {
            RecordKey::Hash(hash) if written.binary_search(hash).is_ok() => {}
            RecordKey::Hash(hash) => _ = unread.insert(*hash, answer),
            RecordKey::Named(key) => named.push(((&**key, change.write.as_ref()), answer)),
        }
    }
    if !unread.is_empty() {
        let query = || sqlx::query(include_str!("read_hashed.sql")).bind(unread.keys().bind_iter());
        let (keys, versions): (Option<Vec<Uuid>>, Option<Vec<Option<Uuid>>>) =
            database.join(transaction.as_deref_mut(), TASK, query).await?;
        let found: HashMap<_, _> =
            keys.into_iter().flatten().zip(versions.unwrap_or_default()).collect();
        for (hash, answer) in unread {
            *answer =
                found.get(&hash).map(|version| record(version.unwrap_or_default(), None)).into();
        }
    }
    if !named.is_empty() {
        named.sort_unstable_by_key(|((key, _), _)| *key);
        let (named, places): (Vec<_>, Vec<_>) = named.into_iter().unzip();
        let (sql, locks) = (include_str!("change_named.sql"), transaction.is_some());
        let row = database
            .join(transaction.as_deref_mut(), TASK, || change_named(sql, &named, locks))
            .await?;
        places.into_iter().zip(named_answers(row)).for_each(|(place, answer)| *place = answer);
    }
    // The record that kept a write from being made may have gone before it could be read.
    for (at, one) in changes.iter().enumerate() {
        if one.write.is_some() && answers[at] == Answer::Absent {
            let again = change(database, std::slice::from_ref(one), transaction.as_deref_mut());
            answers[at] = Box::pin(again).await?.remove(0);
        }
    }
    Ok(answers)
}

pub(super) fn change_named(
    sql: &'static str,
    changes: &[(&RecordName, Option<&Write>)],
    locks: bool,
) -> Query {
    let (keys, writes) = (changes.iter().map(|it| it.0), changes.iter().map(|it| it.1));
    sqlx::query(sql)
        .bind(keys.clone().map(|key| key.kind).bind_iter())
        .bind(keys.clone().map(|key| space_prefix(key.kind) + &key.scope).bind_iter())
        .bind(keys.map(|key| key.name.as_str()).bind_iter())
        .bind(writes.clone().map(|write| Some(Uuid::from_u128(write?.record.version))).bind_iter())
        .bind(writes.clone().map(|write| write?.expected.map(Uuid::from_u128)).bind_iter())
        .bind(writes.clone().map(|write| Some(write?.record.value.as_str())).bind_iter())
        .bind(writes.map(|write| write?.life.map(interval)).bind_iter())
        .bind(locks)
}

pub(super) fn named_answers((made, versions, values): NamedRow) -> impl Iterator<Item = Answer> {
    let found =
        versions.into_iter().zip(values).map(|(version, value)| Some(record(version?, value)));
    made.into_iter().zip(found).map(|(made, found)| if made { Answer::Made } else { found.into() })
}

pub(super) async fn scan(database: &Database, scan: &Scan<'_>) -> Result<Page, BrokerError> {
    macro_rules! select {
        ($rest:literal) => {
            concat!(
                "SELECT space, name, version, value, updated_at FROM busway.records \
                 WHERE kind = $1 AND coalesce(expires_at > statement_timestamp(), true) AND ",
                $rest
            )
        };
    }
    let sql = match scan.stalest {
        true => {
            select!("($2 IS NULL OR space = $2) AND value IS NOT NULL ORDER BY updated_at LIMIT $3")
        }
        false => select!("space = $2 AND (name > $4 OR $4 IS NULL) ORDER BY name LIMIT $3"),
    };
    let prefix = space_prefix(scan.kind);
    let space = scan.scope.map(|scope| [&prefix, scope].concat());
    let query =
        sqlx::query(sql).bind(scan.kind).bind(space).bind(limit(scan.max)).bind(&scan.after);
    let scanned = |(space, name, version, value, written): (String, _, _, _, Timestamp)| {
        let scope = space.strip_prefix(&prefix).unwrap_or(&space).to_owned();
        Scanned::new(scope, name, record(version, value), Some(written.system_time()))
    };
    let rows = database.rows(Lane::Admin, "list records", query).await?;
    let records = Vec::from_iter(rows.into_iter().map(scanned));
    let last = records.last().filter(|_| records.len() >= scan.max && !scan.stalest);
    let next = last.map(|last| last.name.clone());
    Ok(Page::new(records, next))
}

/// Version 0.1 kept only sagas in the table, so theirs is the kind with no prefix.
fn space_prefix(kind: &str) -> String {
    if kind == "saga" { String::new() } else { format!("{kind} ") }
}

fn record(version: Uuid, value: Option<String>) -> Record {
    Record::new(version.as_u128(), value.unwrap_or_default())
}
