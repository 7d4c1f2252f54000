//! `POST /transfers` records a transfer and sends its command, in one transaction.

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use busway::sqlx::{self, PgPool};
use busway::{BoxError, Bus};

use crate::ledger::Transfer;

pub(crate) fn router(bus: Bus, pool: PgPool) -> Router {
    Router::new().route("/transfers", post(post_transfer)).with_state((bus, pool))
}

async fn post_transfer(
    State((bus, pool)): State<(Bus, PgPool)>,
    Json(transfer): Json<Transfer>,
) -> StatusCode {
    accept(&bus, &pool, transfer).await.unwrap_or_else(|error| {
        eprintln!("a transfer could not be accepted: {error}");
        StatusCode::INTERNAL_SERVER_ERROR
    })
}

async fn accept(bus: &Bus, pool: &PgPool, transfer: Transfer) -> Result<StatusCode, BoxError> {
    let mut tx = pool.begin().await?;
    // A client that posts again sends the command again, and the key makes that a duplicate.
    bus.send(transfer.clone()).idempotency_key(&transfer.reference).in_tx(&mut tx).await?;

    let recorded =
        sqlx::query("INSERT INTO bank.transfers VALUES ($1, $2, $3) ON CONFLICT DO NOTHING")
            .bind(&transfer.reference)
            .bind(transfer.payer)
            .bind(transfer.cents)
            .execute(&mut *tx)
            .await;
    if let Err(sqlx::Error::Database(error)) = &recorded
        && error.is_check_violation()
    {
        // The transaction rolls back, so the command was never sent.
        return Ok(StatusCode::UNPROCESSABLE_ENTITY);
    }
    recorded?;
    tx.commit().await?;
    Ok(StatusCode::ACCEPTED)
}
