//! Connections for handlers' transactions.
//!
//! A connection is pinged as it is lent and as it is taken back. So while attempts are
//! waiting, a connection goes straight from one to the next, with its next transaction begun.

use std::sync::Arc;
use std::time::Duration;

use busway_core::transport::BrokerError;
use parking_lot::Mutex;
use sqlx::postgres::PgTransactionManager;
use sqlx::{Connection, PgConnection};
use sqlx_core::transaction::TransactionManager;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::source::{Borrowed, Source};
use crate::database::Database;

/// After this long a connection goes back, since the application or a lane may be waiting.
const TENURE: Duration = Duration::from_millis(50);

pub(crate) struct Lender {
    source: Source,
    room: Arc<Semaphore>,
    waiters: Mutex<Waiters>,
}

#[derive(Default)]
struct Waiters {
    count: usize,
    /// Connections handed straight on to waiting attempts. There are at most `count`.
    passed_on: Vec<Borrowed>,
}

/// One attempt's use of a connection.
pub(super) struct Loan {
    borrowed: Borrowed,
    lender: Arc<Lender>,
    _permit: OwnedSemaphorePermit,
}

struct Waiting<'a>(&'a Mutex<Waiters>);

impl Lender {
    pub(crate) fn new(database: &Database) -> Self {
        let room = Arc::new(Semaphore::new(database.transactions()));
        Self { source: Source::new(database), room, waiters: Mutex::default() }
    }

    pub(super) async fn lend(self: &Arc<Self>) -> Result<Loan, BrokerError> {
        let waiting = Waiting::start(&self.waiters);
        let permit = Arc::clone(&self.room).acquire_owned().await;
        let permit = permit.map_err(BrokerError::unavailable)?;
        let passed_on = self.waiters.lock().passed_on.pop();
        drop(waiting);
        let borrowed = match passed_on {
            Some(borrowed) => borrowed,
            None => Box::pin(self.source.borrow()).await?,
        };
        Ok(Loan { borrowed, lender: Arc::clone(self), _permit: permit })
    }
}

busway_core::brief_debug!(Lender);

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
        self.borrowed.connection()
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

    /// Hands the connection, whose new transaction is unused, to a waiting attempt or back.
    pub(super) fn pass_on(self) {
        let mut waiters = self.lender.waiters.lock();
        if waiters.passed_on.len() < waiters.count && self.borrowed.since.elapsed() < TENURE {
            waiters.passed_on.push(self.borrowed);
        }
    }

    /// Makes sure that this connection is never lent again.
    pub(super) fn close(self) {
        self.borrowed.close();
    }
}
