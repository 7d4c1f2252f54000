//! One file, and the thread that works on it.
//!
//! The thread has a runtime of its own. A handler that blocks the application's runtime can then
//! neither stall a commit half way, with the lock held, nor keep a lease from being renewed.

mod error;
mod lock;
mod renewals;
mod schema;
mod sweep;
mod target;
mod values;
mod watch;
mod writer;

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use busway_core::transport::{BrokerError, BrokerErrorKind};
use futures_util::future::BoxFuture;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteRow};
use sqlx::{FromRow, SqliteConnection, SqlitePool};
use tokio::runtime::{Builder, Handle};
use tokio::sync::{mpsc, oneshot};

pub(crate) use error::is_busy;
pub(crate) use lock::Turn;
pub(crate) use renewals::Renewals;
pub(crate) use target::Target;
pub(crate) use values::*;
pub(crate) use watch::Awaited;
pub(crate) use writer::Terms;

/// Statements to run on a connection, with the data that they need.
pub(crate) type Work<D, T> =
    for<'a> fn(&'a D, &'a mut SqliteConnection) -> BoxFuture<'a, sqlx::Result<T>>;

/// A handle to the file. The thread ends when the last one is dropped.
#[derive(Clone)]
pub(crate) struct Database {
    shared: Arc<Shared>,
    _stop: Arc<oneshot::Receiver<()>>,
}

pub(crate) struct Shared {
    pub(crate) target: Target,
    pub(crate) turns: lock::Turns,
    pub(crate) watch: watch::Watch,
    pub(crate) renewals: Renewals,
    pub(crate) runtime: Handle,
    readers: SqlitePool,
    writer: mpsc::UnboundedSender<writer::Pending>,
}

impl Database {
    /// Connections open when they are first needed, so this neither creates nor reads the file.
    pub(crate) async fn open(url: &str) -> Result<Self, BrokerError> {
        let (target, (opened, opening)) = (Target::parse(url)?, oneshot::channel());
        let serve = async move {
            let ((writer, arrivals), (mut stopped, stop)) =
                (mpsc::unbounded_channel(), oneshot::channel());
            let shared = Arc::new(Shared {
                turns: lock::Turns::new(),
                watch: watch::Watch::default(),
                renewals: Renewals::new(&target),
                runtime: Handle::current(),
                readers: pool(target.options(), 4),
                writer,
                target,
            });
            tokio::spawn(writer::Writer::new(Arc::clone(&shared), arrivals).run());
            tokio::spawn(watch::run(Arc::clone(&shared)));
            tokio::spawn(sweep::run(Arc::clone(&shared)));
            drop(opened.send(Self { shared, _stop: Arc::new(stop) }));
            stopped.closed().await;
        };
        let thread = std::thread::Builder::new().name("busway-sqlite".into()).spawn(|| {
            Builder::new_current_thread().enable_all().build().map(|it| it.block_on(serve))
        });
        let no_thread = "cannot start a thread for SQLite: the process is out of threads or files";
        thread.map_err(|error| BrokerError::unavailable(format_args!("{no_thread} ({error})")))?;
        opening.await.map_err(|_| BrokerError::unavailable(no_thread))
    }
}

impl Shared {
    /// Runs `work` in a transaction that it may share with others.
    pub(crate) async fn write<D: Send + 'static, T: Send + 'static>(
        &self,
        terms: Terms,
        data: D,
        work: Work<D, T>,
    ) -> Result<T, BrokerError> {
        self.try_write(terms, data, work).await?.ok_or_else(|| self.target.held_too_long())
    }

    /// Like `write`, but gives `None` if the lock did not come in time. If the future is dropped,
    /// the work is done wholly or not at all.
    pub(crate) async fn try_write<D: Send + 'static, T: Send + 'static>(
        &self,
        terms: Terms,
        data: D,
        work: Work<D, T>,
    ) -> Result<Option<T>, BrokerError> {
        let (caller, answer) = oneshot::channel();
        let job = Box::new(writer::Call { data, work, output: None, caller });
        drop(self.writer.send(writer::Pending { job, terms, since: Instant::now() }));
        answer.await.map_err(|_| self.target.stopped())?
    }

    /// Runs `work`, which only reads the file and so waits for no transaction.
    pub(crate) async fn read<D: Send + 'static, T: Send + 'static>(
        &self,
        data: D,
        work: Work<D, T>,
    ) -> Result<T, BrokerError> {
        let readers = self.readers.clone();
        self.run(async move {
            let mut connection = readers.acquire().await?;
            work(&data, &mut connection).await
        })
        .await
    }

    /// The rows of a statement that only reads.
    pub(crate) async fn rows<T>(&self, query: Query) -> Result<Vec<T>, BrokerError>
    where
        T: for<'r> FromRow<'r, SqliteRow> + Send + 'static,
    {
        let readers = self.readers.clone();
        self.run(async move { query.fetch_all(&readers).await?.iter().map(T::from_row).collect() })
            .await
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = sqlx::Result<T>> + Send + 'static,
    ) -> Result<T, BrokerError> {
        let done = self.runtime.spawn(work).await.map_err(|_| self.target.stopped())?;
        done.map_err(|error| match self.target.path.try_exists() {
            Ok(false) => self.target.fault(BrokerErrorKind::Missing, "does not exist"),
            _ => self.target.explain(&error),
        })
    }
}

/// Its connections stay open, which keeps SQLite from deleting the log that is being watched.
fn pool(options: SqliteConnectOptions, size: u32) -> SqlitePool {
    let pool = SqlitePoolOptions::new().max_connections(size).test_before_acquire(false);
    pool.idle_timeout(None).max_lifetime(None).connect_lazy_with(options)
}

impl Deref for Database {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.target.path.fmt(f)
    }
}
