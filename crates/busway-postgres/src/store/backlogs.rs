//! What each bus has in the store, for when a store outlives a broker.

use busway_core::store::Backlog;
use busway_core::transport::BrokerError;

use crate::database::{Database, Lane, limit};

pub(super) async fn list(database: &Database) -> Result<Vec<Backlog>, BrokerError> {
    let query = sqlx::query(include_str!("backlogs.sql"));
    let rows = database.rows(Lane::Admin, "count each bus's messages", query).await?;
    let backlog = |(bus, messages): (String, i64)| Backlog { bus, messages: messages as u64 };
    Ok(rows.into_iter().map(backlog).collect())
}

pub(super) async fn transfer(
    database: &Database,
    from: &str,
    to: &str,
    max: usize,
) -> Result<usize, BrokerError> {
    if from == to {
        return Ok(0);
    }
    let query = sqlx::query("SELECT busway.move_backlog($1, $2, $3)");
    let query = query.bind(from).bind(to).bind(limit(max.max(1)));
    let (moved,): (i64,) = database.row(Lane::Admin, "move messages between buses", query).await?;
    Ok(moved as usize)
}
