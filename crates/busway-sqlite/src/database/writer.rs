//! The one connection that makes a process's writes, so that concurrent ones share a commit.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use busway_core::async_trait;
use busway_core::transport::{BrokerError, BrokerErrorKind};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, SqliteConnection};
use tokio::sync::{mpsc, oneshot};

use super::{Shared, Work, is_busy};

/// What a write needs from the writer.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    /// Whether it must be on the disk before it is answered.
    pub(crate) durable: bool,
    /// How long it waits for a lock that a transaction holds.
    pub(crate) patience: Duration,
}

impl Terms {
    /// It gives up before the core does, so that the error can say that nothing was written.
    pub(crate) const DURABLE: Self = Self { durable: true, patience: Duration::from_secs(8) };
    pub(crate) const VOLATILE: Self = Self { durable: false, ..Self::DURABLE };

    pub(crate) fn within(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }
}

pub(super) struct Pending {
    pub(super) job: Box<dyn Job>,
    pub(super) terms: Terms,
    pub(super) since: Instant,
}

#[async_trait]
pub(super) trait Job: Send {
    /// It is run again if another job makes its transaction roll back.
    async fn run(&mut self, connection: &mut SqliteConnection) -> sqlx::Result<()>;
    fn is_awaited(&self) -> bool;
    /// `Ok` says whether it was committed, or gave up waiting for the lock.
    fn answer(self: Box<Self>, outcome: Result<bool, BrokerError>);
}

pub(super) struct Call<D, T> {
    pub(super) data: D,
    pub(super) work: Work<D, T>,
    pub(super) output: Option<T>,
    pub(super) caller: oneshot::Sender<Result<Option<T>, BrokerError>>,
}

#[async_trait]
impl<D: Send, T: Send> Job for Call<D, T> {
    async fn run(&mut self, connection: &mut SqliteConnection) -> sqlx::Result<()> {
        self.output = Some((self.work)(&self.data, connection).await?);
        Ok(())
    }

    fn is_awaited(&self) -> bool {
        !self.caller.is_closed()
    }

    fn answer(self: Box<Self>, outcome: Result<bool, BrokerError>) {
        let Self { output, caller, .. } = *self;
        let _ = caller.send(outcome.map(|committed| output.filter(|_| committed)));
    }
}

pub(super) struct Writer {
    shared: Arc<Shared>,
    arrivals: mpsc::UnboundedReceiver<Pending>,
    waiting: Vec<Pending>,
    connection: Option<SqliteConnection>,
    /// Which of the two sets of pragmas the connection has.
    is_durable: Option<bool>,
    /// How many jobs are to run one at a time, because the commit that they shared failed.
    suspects: usize,
}

impl Writer {
    pub(super) fn new(shared: Arc<Shared>, arrivals: mpsc::UnboundedReceiver<Pending>) -> Self {
        let (waiting, connection, is_durable, suspects) = Default::default();
        Self { shared, arrivals, waiting, connection, is_durable, suspects }
    }

    pub(super) async fn run(mut self) {
        let turns = self.shared.turns.clone();
        while !self.waiting.is_empty() || self.arrivals.recv_many(&mut self.waiting, 64).await > 0 {
            let mut taking = pin!(turns.take());
            let mut turn = loop {
                match tokio::time::timeout(Duration::from_millis(10), &mut taking).await {
                    Ok(turn) => break turn,
                    Err(_) => self.turn_away_the_impatient(),
                }
            };
            let since = Instant::now();
            while !self.try_to_commit().await {
                self.turn_away_the_impatient();
                turn.pause(since).await;
            }
        }
    }

    fn gather(&mut self) {
        self.waiting.extend(std::iter::from_fn(|| self.arrivals.try_recv().ok()));
        self.waiting.retain(|pending| pending.job.is_awaited());
    }

    fn turn_away_the_impatient(&mut self) {
        self.gather();
        let late = self.waiting.extract_if(.., |it| it.since.elapsed() >= it.terms.patience);
        late.for_each(|pending| pending.job.answer(Ok(false)));
    }

    /// Returns false if another connection has the lock.
    async fn try_to_commit(&mut self) -> bool {
        self.gather();
        let count = self.waiting.len().min(if self.suspects > 0 { 1 } else { usize::MAX });
        if count == 0 {
            self.suspects = 0;
            return true;
        }
        let outcome = match self.commit(count).await {
            Ok(()) => Ok(true),
            Err(error) if is_busy(&error) => return false,
            Err(error) => Err(self.shared.target.explain(&error)),
        };
        if count > 1 && outcome.as_ref().is_err_and(|it| it.kind() != BrokerErrorKind::Unknown) {
            self.suspects = count;
            return true;
        }
        self.suspects = self.suspects.saturating_sub(1);
        self.waiting.drain(..count).for_each(|pending| pending.job.answer(outcome.clone()));
        self.shared.watch.look_again();
        true
    }

    async fn commit(&mut self, count: usize) -> sqlx::Result<()> {
        let (target, batch) = (&self.shared.target, &mut self.waiting[..count]);
        let connection = match &mut self.connection {
            Some(connection) => connection,
            none => none.insert(target.options_to_write().connect().await?),
        };
        let durable = batch.iter().any(|pending| pending.terms.durable);
        if self.is_durable.take() != Some(durable) {
            connection.execute(AssertSqlSafe(target.pragmas(durable))).await?;
        }
        self.is_durable = Some(durable);
        let committed = async {
            sqlx::query("BEGIN IMMEDIATE").execute(&mut *connection).await?;
            for pending in batch {
                pending.job.run(connection).await?;
            }
            sqlx::query("COMMIT").execute(&mut *connection).await.map(drop)
        };
        let committed = committed.await;
        if committed.is_err() {
            // This fails if SQLite has rolled back by itself, which is as good.
            let _ = sqlx::query("ROLLBACK").execute(connection).await;
        }
        committed
    }
}
