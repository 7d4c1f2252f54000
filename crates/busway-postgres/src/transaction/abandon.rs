//! Ends a transaction that was dropped, whatever its connection was doing.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use busway_core::transport::BrokerError;
use tokio::time::timeout;

use super::lender::Loan;
use crate::database::{Database, Lane};

/// A connection that takes longer to roll back is busy with a statement, or dead.
const ROLLBACK_TIMEOUT: Duration = Duration::from_millis(500);
const TERMINATE_TIMEOUT: Duration = Duration::from_secs(10);
const TERMINATE_TRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_max_delay(Duration::from_secs(10)).with_max_times(30);

/// A server process and its transaction. Behind a pooler, the pid alone does not identify our work.
pub(super) struct Backend {
    pub(super) pid: i32,
    pub(super) transaction: String,
}

pub(super) async fn abandon(database: Database, mut loan: Loan, backend: Option<Backend>) {
    if let Ok(Ok(())) = timeout(ROLLBACK_TIMEOUT, loan.roll_back()).await {
        return;
    }
    loan.close();
    // A server does not notice a closed socket while it runs a statement, and would keep the
    // mark's lock from the next attempt.
    let Some(backend) = backend else { return };
    if let Err(error) = (|| terminate(&database, &backend)).retry(TERMINATE_TRIES).await {
        tracing::warn!(%error, pid = backend.pid, "a transaction may still hold its locks");
    }
}

async fn terminate(database: &Database, backend: &Backend) -> Result<(), BrokerError> {
    let query =
        sqlx::query(include_str!("terminate.sql")).bind(backend.pid).bind(&backend.transaction);
    let terminated = database.run(Lane::Admin, "end an abandoned transaction", query);
    timeout(TERMINATE_TIMEOUT, terminated).await.map_err(BrokerError::unknown)?.map(drop)
}
