//! Pages through named records.

use busway_core::store::{BrokerError, Page, Record, Scan, Scanned};

use crate::database::{Database, limit, now, time};

pub(crate) async fn scan(database: &Database, scan: &Scan<'_>) -> Result<Page, BrokerError> {
    let prefix = scan.scope.map_or(scan.kind.into(), |scope| [scan.kind, scope].join("\0"));
    // A page starts from the last key of the one before it, with a zero byte added.
    let start = format!("{}\0", scan.after.as_ref().unwrap_or(&prefix));
    let query = sqlx::query(if scan.stalest {
        "SELECT CAST(key AS TEXT), version, value, written
         FROM busway_records INDEXED BY busway_by_age
         WHERE kind = ?5 AND value <> '' AND +key >= ?1 AND +key < ?2 AND ifnull(expires > ?3, true)
         ORDER BY written LIMIT ?4 + 0"
    } else {
        "SELECT CAST(key AS TEXT), version, value, written FROM busway_records
         WHERE key >= ?1 AND key < ?2 AND ifnull(expires > ?3, true) ORDER BY key LIMIT ?4 + 0"
    });
    let query = query.bind(start.into_bytes()).bind(format!("{prefix}\x01").into_bytes());
    let query = query.bind(now()).bind(limit(scan.max)).bind(scan.kind);
    let rows: Vec<(String, Vec<u8>, String, i64)> = database.rows(query).await?;
    let last = rows.last().filter(|_| !scan.stalest && rows.len() == scan.max);
    let next = last.map(|row| row.0.clone());
    let records = rows.into_iter().filter_map(|(key, version, value, written)| {
        let (scope, name) = key.split_once('\0')?.1.split_once('\0')?;
        let record = Record::new(super::version(&version), value);
        Some(Scanned::new(scope.into(), name.into(), record, Some(time(written))))
    });
    Ok(Page::new(records.collect(), next))
}
