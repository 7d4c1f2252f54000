//! Handlers' transactions, and joining one that may be the application's own.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use busway_core::async_trait;
use busway_core::store::{BrokerError, BrokerErrorKind, Connection, Transaction};
use parking_lot::Mutex;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection as _, Executor, SqliteConnection};

use crate::database::{Database, Target, Turn, is_busy};

/// It is shorter than the core's deadline, so that the error can name the cause.
const PATIENCE: Duration = Duration::from_secs(50);

/// The connection that the last transaction committed on.
pub(crate) type Spare = Arc<Mutex<Option<Lent>>>;

/// A connection for handlers. Dropping it closes it, which rolls back.
pub(crate) struct Lent {
    connection: SqliteConnection,
    may_commit: Arc<AtomicBool>,
    /// A running statement is interrupted once this is gone, so that it cannot keep the lock.
    _in_use: Arc<()>,
}

impl Lent {
    async fn open(target: &Target) -> sqlx::Result<Self> {
        let mut connection = target.options_to_write().connect().await?;
        connection.execute(AssertSqlSafe(target.pragmas(true))).await?;
        let (may_commit, in_use) = (Arc::new(AtomicBool::new(false)), Arc::new(()));
        let (allowed, user) = (Arc::clone(&may_commit), Arc::downgrade(&in_use));
        let mut handle = connection.lock_handle().await?;
        // After some errors SQLite rolls back by itself. The handler's later statements would then
        // each commit alone, without the mark.
        handle.set_commit_hook(move || allowed.load(SeqCst));
        handle.set_progress_handler(10_000, move || user.strong_count() > 0);
        drop(handle);
        Ok(Self { connection, may_commit, _in_use: in_use })
    }

    /// Begins on the connection in `idle`, which it first opens if there is none.
    async fn begin(target: &Target, idle: &mut Option<Self>) -> sqlx::Result<()> {
        let lent = match idle {
            Some(lent) => lent,
            none => none.insert(Self::open(target).await?),
        };
        // sqlx must know of the transaction, so that a handler's own `begin` makes a savepoint.
        lent.connection.begin_with("BEGIN IMMEDIATE").await.map(std::mem::forget)
    }
}

pub(crate) struct SqliteTransaction {
    lent: Lent,
    database: Database,
    spare: Spare,
    _turn: Turn,
}

impl SqliteTransaction {
    pub(crate) async fn begin(database: &Database, spare: &Spare) -> Result<Self, BrokerError> {
        let (since, mut turn) = (Instant::now(), database.turns.take().await);
        let mut idle = spare.lock().take();
        while let Err(error) = Lent::begin(&database.target, &mut idle).await {
            if !is_busy(&error) {
                return Err(database.target.explain(&error));
            }
            if since.elapsed() > PATIENCE {
                return Err(database.target.held_too_long());
            }
            turn.pause(since).await;
        }
        let lent = idle.ok_or_else(|| database.target.stopped())?;
        Ok(Self { lent, database: database.clone(), spare: Arc::clone(spare), _turn: turn })
    }

    pub(crate) fn sqlite(&mut self) -> &mut SqliteConnection {
        &mut self.lent.connection
    }
}

#[async_trait]
impl Transaction for SqliteTransaction {
    fn connection(&mut self) -> &mut Connection {
        self.sqlite()
    }

    async fn commit(mut self: Box<Self>) -> Result<(), BrokerError> {
        self.lent.may_commit.store(true, SeqCst);
        let committed = sqlx::query("COMMIT").execute(self.sqlite()).await;
        committed.map_err(|error| match error.as_database_error() {
            Some(error) if error.message().contains("no transaction is active") => {
                BrokerError::refused("a statement of the handler rolled its transaction back")
            }
            _ => self.database.target.explain(&error),
        })?;
        self.lent.may_commit.store(false, SeqCst);
        *self.spare.lock() = Some(self.lent);
        self.database.watch.look_again();
        Ok(())
    }
}

/// Checks that a transaction is on this file, and has it take the write lock.
///
/// The lock comes before any read, because SQLite lets a transaction wait for it only if it has
/// not read yet.
pub(crate) async fn join<'a>(
    target: &Target,
    connection: &'a mut Connection,
) -> Result<&'a mut SqliteConnection, BrokerError> {
    let refuse = |why: &str| {
        target.fault(BrokerErrorKind::Refused, format_args!("cannot join this transaction: {why}"))
    };
    let connection = connection.downcast_mut::<SqliteConnection>().ok_or_else(|| {
        refuse("it is not one of sqlx 0.9 on SQLite; begin it with that, and pass `&mut tx`")
    })?;
    let files = sqlx::query_as("PRAGMA database_list").fetch_one(&mut *connection).await;
    let (_, _, file): (i64, String, String) = files.map_err(|error| target.explain(&error))?;
    let file = Path::new(&file);
    if file != target.path && !file.canonicalize().is_ok_and(|file| file == target.path) {
        return Err(refuse(&format!("it is on another database, `{}`", file.display())));
    }
    let lock = sqlx::query("DELETE FROM busway_meta WHERE false").execute(&mut *connection).await;
    lock.map_err(|error| target.explain(&error))?;
    Ok(connection)
}
