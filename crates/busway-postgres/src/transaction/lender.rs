//! Connections of the pool, for handlers' transactions.
//!
//! The pool pings a connection as it lends it and as it takes it back. So while attempts are
//! waiting, a connection goes straight from one to the next, with its next transaction begun.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sqlx::pool::PoolConnection;
use sqlx::postgres::PgTransactionManager;
use sqlx::{Connection, PgConnection, PgPool, Postgres};
use sqlx_core::transaction::TransactionManager;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

/// After this long a connection goes back to the pool, where the application may be waiting.
const TENURE: Duration = Duration::from_millis(50);

pub(crate) struct Lender {
    pool: PgPool,
    room: Arc<Semaphore>,
    waiters: Mutex<Waiters>,
}

#[derive(Default)]
struct Waiters {
    count: usize,
    /// No more than `count`.
    passed_on: Vec<Borrowed>,
}

/// A connection that rolls back on its way to the pool.
struct Borrowed {
    connection: PoolConnection<Postgres>,
    since: Instant,
}

/// One attempt's use of a connection.
pub(super) struct Loan {
    borrowed: Borrowed,
    lender: Arc<Lender>,
    _permit: OwnedSemaphorePermit,
}

struct Waiting<'a>(&'a Mutex<Waiters>);

impl Lender {
    pub(crate) fn new(pool: PgPool) -> Self {
        let room = Semaphore::new(pool.options().get_max_connections() as usize);
        Self { pool, room: Arc::new(room), waiters: Mutex::default() }
    }

    pub(super) async fn lend(self: &Arc<Self>) -> sqlx::Result<Loan> {
        let waiting = Waiting::start(&self.waiters);
        let permit = Arc::clone(&self.room).acquire_owned().await;
        let permit = permit.map_err(|_| sqlx::Error::PoolClosed)?;
        let passed_on = self.waiters.lock().passed_on.pop();
        drop(waiting);
        let borrowed = match passed_on {
            Some(borrowed) => borrowed,
            None => {
                let connection = Box::pin(self.pool.acquire()).await?;
                Borrowed { connection, since: Instant::now() }
            }
        };
        Ok(Loan { borrowed, lender: Arc::clone(self), _permit: permit })
    }
}

impl fmt::Debug for Lender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lender").finish_non_exhaustive()
    }
}

impl<'a> Waiting<'a> {
    fn start(waiters: &'a Mutex<Waiters>) -> Self {
        waiters.lock().count += 1;
        Self(waiters)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let waiters = &mut *self.0.lock();
        waiters.count -= 1;
        waiters.passed_on.truncate(waiters.count);
    }
}

impl Loan {
    pub(super) fn connection(&mut self) -> &mut PgConnection {
        &mut self.borrowed.connection
    }

    /// Begins a transaction that sqlx knows of, so that a handler's `begin` makes a savepoint.
    pub(super) async fn begin(&mut self) -> sqlx::Result<()> {
        if self.connection().is_in_transaction() {
            return Ok(());
        }
        PgTransactionManager::begin(self.connection(), None).await
    }

    pub(super) async fn roll_back(&mut self) -> sqlx::Result<()> {
        self.borrowed.queue_rollback();
        self.connection().ping().await
    }

    /// Gives up a connection whose transaction has done nothing yet.
    pub(super) fn pass_on(self) {
        let mut waiters = self.lender.waiters.lock();
        if waiters.passed_on.len() < waiters.count && self.borrowed.since.elapsed() < TENURE {
            waiters.passed_on.push(self.borrowed);
        }
    }

    /// Makes sure that the pool never lends this connection again.
    pub(super) fn close(mut self) {
        self.borrowed.connection.close_on_drop();
    }
}

impl Borrowed {
    /// It is sent ahead of whatever uses the connection next, such as the pool's ping.
    fn queue_rollback(&mut self) {
        while self.connection.is_in_transaction() {
            PgTransactionManager::start_rollback(&mut self.connection);
        }
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        self.queue_rollback();
    }
}
