use std::time::Duration;

use busway_core::store::{RunningSaga, SagaId};
use busway_core::transport::BrokerError;

use crate::database::{Database, Lane, Query, Timestamp, interval, limit};

/// Gives the record, and whether the saga has finished.
pub(super) fn lock(saga: &SagaId) -> Query {
    sqlx::query(include_str!("lock_saga.sql")).bind(&saga.name).bind(&saga.key)
}

pub(super) fn write(saga: &SagaId, record: Option<&str>, retention: Option<Duration>) -> Query {
    sqlx::query(include_str!("write_saga.sql"))
        .bind(&saga.name)
        .bind(&saga.key)
        .bind(record)
        .bind(retention.map(interval))
}

pub(crate) async fn running(
    database: &Database,
    name: Option<&str>,
    max: usize,
) -> Result<Vec<RunningSaga>, BrokerError> {
    let query = sqlx::query(
        "SELECT name, key, record, updated_at FROM busway.sagas \
         WHERE record IS NOT NULL AND ($1 IS NULL OR name = $1) ORDER BY updated_at LIMIT $2",
    );
    let rows = database.rows(Lane::Admin, "list sagas", query.bind(name).bind(limit(max))).await?;
    let saga = |(name, key, record, updated): (_, _, _, Timestamp)| RunningSaga {
        id: SagaId { name, key },
        record,
        updated: updated.system_time(),
    };
    Ok(rows.into_iter().map(saga).collect())
}

pub(crate) async fn purge(database: &Database, max: usize) -> Result<usize, BrokerError> {
    let query = sqlx::query(include_str!("purge_sagas.sql")).bind(limit(max));
    let (purged,): (i64,) = database.row(Lane::Writes, "purge sagas", query).await?;
    Ok(purged as usize)
}
