//! Connections, wake-ups, migrations and errors: how Busway talks to PostgreSQL.

mod announce;
mod diagnose;
pub(crate) mod error;
mod join;
mod lane;
mod listener;
mod migrations;
mod options;
mod session;
mod values;

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use busway_core::transport::{BrokerError, Limits};
use parking_lot::Mutex;
use sqlx::postgres::{PgArguments, PgConnectOptions, PgPoolOptions, PgRow};
use sqlx::{FromRow, PgPool, Postgres};

pub use lane::Lane;
pub use listener::Watch;
pub use migrations::{Migration, Schema};
pub use values::{JsonHeaders, Jsonb, STATEMENT_BYTES, TextHeaders, Timestamp, due_at, statements};
pub(crate) use values::{interval, limit};

use announce::Announcements;
use lane::Connections;
use listener::Listener;

/// Behind a pooler the poll is all that wakes a worker.
const POLL_BEHIND_POOLER: Duration = Duration::from_millis(500);

/// A statement with its arguments.
pub type Query = sqlx::query::Query<'static, Postgres, PgArguments>;

/// One database, reached through a few connections that nothing but Busway uses.
///
/// They are made from a pool's options and never taken from the pool, so they do not wait behind
/// the application. Clones share them.
#[derive(Clone)]
pub struct Database(Arc<Shared>);

struct Shared {
    pool: PgPool,
    address: String,
    lanes: [Connections; Lane::ALL.len()],
    listener: Mutex<Weak<Listener>>,
    announcements: Mutex<Announcements>,
    /// What `busway.database_id()` last gave.
    id: Mutex<Option<Arc<str>>>,
    /// Whether the latest connection was to a pooler.
    pooled: AtomicBool,
}

impl Database {
    /// Connects to the database at a `postgres://` URL.
    pub async fn connect(url: &str) -> Result<Self, BrokerError> {
        let database =
            Self::from_pool(PgPoolOptions::new().connect_lazy_with(options::parse(url)?));
        database.connections(Lane::Admin).lend(&database).await?.keep();
        let options = database.options();
        let pooled = database.is_pooled();
        // Without a cache the handlers' statements are unnamed, and so pass through a pooler.
        let options = if pooled { options.statement_cache_capacity(0) } else { options };
        database.0.pool.set_connect_options(options);
        Ok(database)
    }

    /// The database that `pool` connects to.
    pub fn from_pool(pool: PgPool) -> Self {
        Self(Arc::new(Shared {
            address: options::address(&pool.connect_options()),
            pool,
            lanes: Lane::ALL.map(Connections::new),
            listener: Mutex::default(),
            announcements: Mutex::default(),
            id: Mutex::default(),
            pooled: AtomicBool::new(false),
        }))
    }

    /// The host, port and database as a URL, with no credentials.
    pub fn address(&self) -> &str {
        &self.0.address
    }

    /// The options for a new connection. They follow the pool's, whose password may be rotated.
    pub fn options(&self) -> PgConnectOptions {
        options::for_own_use(&self.0.pool.connect_options())
    }

    /// How often an idle worker should look for messages.
    pub fn poll(&self) -> Duration {
        if self.is_pooled() { POLL_BEHIND_POOLER } else { Limits::default().poll }
    }

    /// Runs one statement as a transaction of its own. An error says that we could not do `task`.
    pub async fn run(
        &self,
        lane: Lane,
        task: impl fmt::Display,
        query: Query,
    ) -> Result<Vec<PgRow>, BrokerError> {
        let mut loan = self.connections(lane).lend(self).await?;
        match loan.session.run(query).await {
            Ok(rows) => {
                loan.keep();
                Ok(rows)
            }
            Err(cause) => {
                if error::lost_connection(&cause) {
                    self.0.lanes.iter().for_each(Connections::forget_idle);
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
        let (address, text) = (self.address(), error::text(cause));
        BrokerError::new(error::kind(cause), format_args!("cannot {task} at {address}: {text}"))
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

    /// The pool that handlers' transactions run on.
    pub(crate) fn pool(&self) -> &PgPool {
        &self.0.pool
    }

    /// Whether a pooler is in the way, so that nothing listens.
    pub fn is_pooled(&self) -> bool {
        self.0.pooled.load(Ordering::Relaxed)
    }

    fn connections(&self, lane: Lane) -> &Connections {
        &self.0.lanes[lane as usize]
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Database").field(&self.address()).finish()
    }
}
