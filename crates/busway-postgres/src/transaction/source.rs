//! Where a handler's connection comes from: the application's pool, or else Busway's own.

use std::time::Duration;

use busway_core::transport::BrokerError;
use parking_lot::Mutex;
use sqlx::pool::PoolConnection;
use sqlx::postgres::PgTransactionManager;
use sqlx::{Connection, PgConnection, PgPool, Postgres};
use sqlx_core::transaction::TransactionManager;
use tokio::time::{Instant, sleep};

use crate::database::{self, Database, SHORTAGE_PATIENCE};

/// When the pool takes this long, we try to connect directly to see if the server refuses.
const SLOW: Duration = Duration::from_millis(500);
/// How long the result of that try is shared by all waiting callers.
const ANSWER_HOLDS: Duration = Duration::from_secs(2);

pub(super) struct Source {
    database: Database,
    /// When the pool last gave a connection.
    served: Mutex<Option<Instant>>,
    /// When we last tried to connect, and how that went.
    tried: tokio::sync::Mutex<Option<(Instant, Result<(), BrokerError>)>>,
}

/// A connection that rolls back its transaction when it is returned.
pub(super) struct Borrowed {
    /// `None` once this has been closed or dropped.
    held: Option<Held>,
    pub(super) since: Instant,
}

enum Held {
    OfPool(PoolConnection<Postgres>),
    Own(database::Loan),
}

impl Source {
    pub(super) fn new(database: &Database) -> Self {
        Self { database: database.clone(), served: Mutex::default(), tried: Default::default() }
    }

    pub(super) async fn borrow(&self) -> Result<Borrowed, BrokerError> {
        let held = match self.database.pool() {
            Some(pool) => Held::OfPool(self.acquire(pool).await?),
            None => Held::Own(self.database.lend_to_handler().await?),
        };
        Ok(Borrowed { held: Some(held), since: Instant::now() })
    }

    /// When the server refuses a connection, sqlx's pool silently retries until its timeout, and
    /// ignores connections that are returned meanwhile. So we detect the refusal and acquire again.
    async fn acquire(&self, pool: &PgPool) -> Result<PoolConnection<Postgres>, BrokerError> {
        let asked = Instant::now();
        loop {
            let cause = tokio::select! {
                acquired = pool.acquire() => {
                    let failed = |cause| self.database.error("begin a transaction", &cause);
                    let connection = acquired.map_err(|e| BrokerError::unavailable(failed(e)))?;
                    *self.served.lock() = Some(Instant::now());
                    return Ok(connection);
                }
                cause = self.refusal() => cause,
            };
            if self.served.lock().map_or(asked, |at| at.max(asked)).elapsed() >= SHORTAGE_PATIENCE {
                return Err(cause);
            }
        }
    }

    /// Waits until the server refuses a connection.
    async fn refusal(&self) -> BrokerError {
        loop {
            sleep(SLOW).await;
            let mut tried = self.tried.lock().await;
            if tried.as_ref().is_none_or(|(at, _)| at.elapsed() >= ANSWER_HOLDS) {
                let outcome = self.database.try_connecting().await;
                *tried = Some((Instant::now(), outcome));
            }
            if let Some((_, Err(cause))) = &*tried {
                return cause.clone();
            }
        }
    }
}

impl Borrowed {
    pub(super) fn connection(&mut self) -> &mut PgConnection {
        match self.held.as_mut().expect("only the end of a loan takes its connection") {
            Held::OfPool(connection) => connection,
            Held::Own(loan) => loan.connection(),
        }
    }

    /// Queues a rollback, which is sent before the connection's next use, such as the pool's ping.
    pub(super) fn queue_rollback(&mut self) {
        while self.connection().is_in_transaction() {
            PgTransactionManager::start_rollback(self.connection());
        }
    }

    pub(super) fn close(mut self) {
        if let Some(Held::OfPool(mut connection)) = self.held.take() {
            connection.close_on_drop();
        }
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        if self.held.is_some() {
            self.queue_rollback();
        }
        if let Some(Held::Own(loan)) = self.held.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(loan.flush_and_keep());
        }
    }
}
