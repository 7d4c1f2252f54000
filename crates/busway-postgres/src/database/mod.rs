//! Connections, wake-ups, migrations and errors: how Busway talks to PostgreSQL.

mod announce;
mod connections;
mod diagnose;
pub(crate) mod error;
mod join;
mod lane;
mod listener;
mod migrations;
mod origin;
mod tables;
mod target;
mod upkeep;
mod values;

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use busway_core::transport::{BrokerError, DEFAULT_POLL};
use parking_lot::Mutex;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::{FromRow, Postgres};
use tokio::sync::Semaphore;

pub(crate) use connections::{Loan, SHORTAGE_PATIENCE};
pub use lane::Lane;
pub use listener::Watch;
pub use migrations::{Migration, Schema};
pub use values::{JsonHeaders, Jsonb, STATEMENT_BYTES, TextHeaders, Timestamp, due_at, statements};
pub(crate) use values::{interval, limit};

use announce::Announcements;
use connections::Connections;
use lane::Profile;
use listener::Listener;
use origin::Origin;

/// Behind a pooler the poll is all that wakes a worker.
const POLL_BEHIND_POOLER: Duration = Duration::from_millis(500);

/// A statement with its arguments.
pub type Query = sqlx::query::Query<'static, Postgres, PgArguments>;

/// One database, reached through a few connections that nothing but Busway uses.
///
/// They are made from a URL or a pool's options and never taken from the pool, so they do not wait
/// behind the application. Clones share them.
#[derive(Clone)]
pub struct Database(Arc<Shared>);

struct Shared {
    origin: Origin,
    address: String,
    connections: Arc<Connections>,
    /// How many more statements each lane may run at once.
    lanes: [Semaphore; Lane::ALL.len()],
    upkeep: Once,
    listener: Mutex<Weak<Listener>>,
    announcements: Mutex<Announcements>,
    /// What `busway.database_id()` last gave.
    id: Mutex<Option<Arc<str>>>,
    /// Whether the latest connection was to a pooler.
    pooled: AtomicBool,
}

impl Database {
    fn new(origin: Origin, address: String, is_pooled: bool) -> Self {
        Self(Arc::new(Shared {
            origin,
            address,
            connections: Arc::default(),
            lanes: Lane::ALL.map(|lane| Semaphore::new(lane.most_connections())),
            upkeep: Once::new(),
            listener: Mutex::default(),
            announcements: Mutex::default(),
            id: Mutex::default(),
            pooled: AtomicBool::new(is_pooled),
        }))
    }

    /// The host, port and database as a URL, with no credentials.
    pub fn address(&self) -> &str {
        &self.0.address
    }

    /// How often an idle worker should look for messages.
    pub fn poll(&self) -> Duration {
        if self.is_pooled() { POLL_BEHIND_POOLER } else { DEFAULT_POLL }
    }

    /// Runs one statement as a transaction of its own. An error says that we could not do `task`.
    pub async fn run(
        &self,
        lane: Lane,
        task: impl fmt::Display,
        query: Query,
    ) -> Result<Vec<PgRow>, BrokerError> {
        let _turn = self.0.lanes[lane as usize].acquire().await;
        let mut loan = self.lend(lane.profile()).await?;
        match loan.session().run(query).await {
            Ok(rows) => {
                loan.keep();
                Ok(rows)
            }
            Err(cause) => {
                if error::lost_connection(&cause) {
                    self.0.connections.forget_idle();
                } else if error::spares_connection(&cause) && !loan.session().is_pooled() {
                    // Keep the connection, since a full server might not give us another.
                    loan.keep();
                }
                Err(self.error(task, &cause))
            }
        }
    }

    /// Like [`run`](Self::run), and reads each row as a tuple.
    pub async fn rows<T: for<'r> FromRow<'r, PgRow>>(
        &self,
        lane: Lane,
        task: impl fmt::Display,
        query: Query,
    ) -> Result<Vec<T>, BrokerError> {
        let rows = self.run(lane, &task, query).await?;
        let read: sqlx::Result<_> = rows.iter().map(T::from_row).collect();
        read.map_err(|cause| self.error(task, &cause))
    }

    /// Like [`rows`](Self::rows), for a statement that gives one row.
    pub async fn row<T: for<'r> FromRow<'r, PgRow>>(
        &self,
        lane: Lane,
        task: impl fmt::Display,
        query: Query,
    ) -> Result<T, BrokerError> {
        let mut rows = self.rows(lane, &task, query).await?;
        rows.pop().ok_or_else(|| self.error(task, &sqlx::Error::RowNotFound))
    }

    /// Says that this database could not do `task`, and what that means for the request.
    pub fn error(&self, task: impl fmt::Display, cause: &sqlx::Error) -> BrokerError {
        let (address, text, advice) = (self.address(), error::text(cause), error::advice(cause));
        let message = format_args!("cannot {task} at {address}: {text}{advice}");
        BrokerError::new(error::kind(cause), message)
    }

    /// Starts to watch for notifications about the table of this name, in any schema.
    pub async fn watch(&self, table: &str) -> Watch {
        let listener = {
            let mut shared = self.0.listener.lock();
            let listener = shared.upgrade().unwrap_or_else(|| Listener::start(self.clone()));
            *shared = Arc::downgrade(&listener);
            listener
        };
        listener.watch(table).await
    }

    /// Whether a pooler is in the way, so that nothing listens.
    pub fn is_pooled(&self) -> bool {
        self.0.pooled.load(Ordering::Relaxed)
    }

    /// Lends a connection with the server's default settings, for a handler's transaction.
    pub(crate) async fn lend_to_handler(&self) -> Result<Loan, BrokerError> {
        self.lend(Profile::Handlers).await
    }

    async fn lend(&self, profile: Profile) -> Result<Loan, BrokerError> {
        self.start_upkeep();
        self.0.connections.lend(self, profile).await
    }
}

busway_core::brief_debug!(Database, |it| address = it.address());
