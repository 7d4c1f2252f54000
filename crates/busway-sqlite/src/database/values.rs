//! How times and lists of values are passed to SQLite.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Serialize, Serializer};
use sqlx::sqlite::SqliteArguments;
use sqlx::{AssertSqlSafe, Sqlite};

pub(crate) type Query = sqlx::query::Query<'static, Sqlite, SqliteArguments>;

/// The most rows to give one [`many_rows`] statement.
pub(crate) const MOST_ROWS: usize = 512;

/// The time as the tables keep it, in microseconds since 1970.
pub(crate) fn now() -> i64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64
}

/// It rounds up, and leaves room for a time to be added.
pub(crate) fn micros(span: Duration) -> i64 {
    span.as_nanos().div_ceil(1000).min(1 << 61) as i64
}

pub(crate) fn span(micros: i64) -> Duration {
    Duration::from_micros(micros.max(0).unsigned_abs())
}

pub(crate) fn time(micros: i64) -> SystemTime {
    UNIX_EPOCH + span(micros)
}

/// A count for a `LIMIT`. Statements add zero to it, because SQLite compiles a statement afresh
/// each time that its limit is a bare parameter.
pub(crate) fn limit(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

/// A JSON array, for `json_each`.
pub(crate) fn array(items: impl IntoIterator<Item: Serialize>) -> String {
    json(|out| out.collect_seq(items))
}

pub(crate) fn object(pairs: impl IntoIterator<Item = (impl Serialize, impl Serialize)>) -> String {
    json(|out| out.collect_map(pairs))
}

fn json(
    write: impl FnOnce(&mut serde_json::Serializer<Vec<u8>>) -> serde_json::Result<()>,
) -> String {
    let mut out = serde_json::Serializer::new(Vec::with_capacity(256));
    // Only numbers and text are written, and to memory, so neither step can fail.
    let _ = write(&mut out);
    String::from_utf8(out.into_inner()).unwrap_or_default()
}

/// Completes an `INSERT .. SELECT ..` with a source of `rows` rows of `columns` parameters.
///
/// The rows are rounded up to a power of two, so that a few cached statements serve every batch.
/// Parameters that are left unbound are null, and their rows are skipped.
pub(crate) fn many_rows(insert: &'static str, columns: usize, rows: usize) -> Query {
    let row = format!("(?{}),", ",?".repeat(columns - 1));
    let rows = row.repeat(rows.next_power_of_two());
    let rows = rows.trim_end_matches(',');
    sqlx::query(AssertSqlSafe(format!("{insert} FROM (VALUES {rows}) WHERE column1 NOT NULL")))
}
