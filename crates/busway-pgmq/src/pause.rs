use std::collections::BTreeSet;

use busway_core::transport::{BrokerError, DEFAULT_POLL};
use busway_postgres::database::{Database, Lane};
use busway_postgres::sqlx;
use tokio::time::timeout;

use crate::names;

pub(crate) async fn list(database: &Database) -> Result<Vec<String>, BrokerError> {
    let query = sqlx::query("SELECT queue FROM busway.queues WHERE paused ORDER BY queue");
    let rows: Vec<(String,)> = database.rows(Lane::Leases, "list paused queues", query).await?;
    Ok(rows.iter().map(|(queue,)| names::endpoint_of(queue)).collect())
}

pub(crate) async fn set(
    database: &Database,
    endpoint: &str,
    paused: bool,
) -> Result<(), BrokerError> {
    let query = sqlx::query(
        "UPDATE busway.queues SET paused = $2 WHERE queue = $1 \
         RETURNING pg_notify('busway', '0 queues')",
    );
    let query = query.bind(names::queue_of(endpoint)).bind(paused);
    if database.run(Lane::Admin, "pause or resume a queue", query).await?.is_empty() {
        let address = database.address();
        return Err(BrokerError::missing(format_args!("{address} has no queue `{endpoint}`")));
    }
    Ok(())
}

/// Waits until the paused queues differ from `known`. A failed look counts as no change.
pub(crate) async fn other_than(database: &Database, known: &[String]) -> Vec<String> {
    let watch = database.watch("queues").await;
    let (known, poll) = (BTreeSet::from_iter(known), DEFAULT_POLL);
    loop {
        if let Ok(Ok(paused)) = timeout(poll, list(database)).await
            && BTreeSet::from_iter(&paused) != known
        {
            return paused;
        }
        let _ = timeout(poll, watch.raised()).await;
        watch.take();
    }
}
