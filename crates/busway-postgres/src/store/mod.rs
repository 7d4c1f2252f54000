mod backlogs;
mod held_keys;
mod lines;
mod marks;
mod transactions;
mod waiting;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use busway_core::async_trait;
use busway_core::store::{
    Backlog, Lines, MarkChange, MarkState, Scheduled, Store, Transactions, WaitingChange,
};
use busway_core::transport::{BrokerError, DeadLetterCursor, Finding, Receiver, Setup};
use sqlx::PgPool;

use crate::database::{Database, Migration, Schema};
use crate::queue::{Counter, QueueTable};
use crate::transaction::{Lender, sagas};
use held_keys::HeldKeys;
use marks::Purger;

const SCHEMA: Schema = Schema(&[
    Migration::SHARED,
    Migration { name: "store_1", sql: include_str!("../../migrations/store_1.sql") },
    Migration { name: "lines_1", sql: include_str!("../../migrations/lines_1.sql") },
    Migration { name: "store_2", sql: include_str!("../../migrations/store_2.sql") },
    Migration { name: "lines_2", sql: include_str!("../../migrations/lines_2.sql") },
    Migration { name: "backlogs_1", sql: include_str!("../../migrations/backlogs_1.sql") },
]);

/// Transactions, sagas, idempotency marks, waiting lists and lines in a PostgreSQL database.
///
/// ```no_run
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let store = busway_postgres::PostgresStore::connect("postgres://app@localhost/shop").await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct PostgresStore {
    database: Database,
    lender: Arc<Lender>,
    held_keys: Arc<HeldKeys>,
    counter: Arc<Counter>,
    purger: Arc<Purger>,
}

impl PostgresStore {
    /// Connects to the database at a `postgres://` URL. Handlers' transactions share 10 connections.
    pub async fn connect(url: &str) -> Result<Self, BrokerError> {
        Database::connect(url).await.map(Self::from)
    }

    /// Uses the database that `pool` connects to. Handlers' transactions run on `pool`, and all
    /// else on connections that are made from its options.
    pub fn from_pool(pool: PgPool) -> Self {
        Database::from_pool(pool).into()
    }

    /// The SQL that creates or upgrades the store's tables, for those who run their own
    /// migrations. Running it again does no harm.
    pub fn schema_sql() -> String {
        SCHEMA.sql()
    }

    /// Whether this store is in `database`, however each of them is reached.
    #[doc(hidden)]
    pub async fn is_in(&self, database: &Database) -> Result<bool, BrokerError> {
        Ok(self.database.read_id().await? == database.read_id().await?)
    }
}

#[doc(hidden)]
impl From<Database> for PostgresStore {
    fn from(database: Database) -> Self {
        Self {
            lender: Arc::new(Lender::new(&database)),
            held_keys: Arc::default(),
            counter: Arc::default(),
            purger: Arc::default(),
            database,
        }
    }
}

#[async_trait]
impl Store for PostgresStore {
    async fn prepare(&self, setup: Setup) -> Result<(), BrokerError> {
        SCHEMA.prepare(&self.database, setup).await
    }

    async fn mark(&self, changes: &[MarkChange]) -> Result<Vec<MarkState>, BrokerError> {
        marks::change(&self.database, changes).await
    }

    async fn purge(&self, max: usize) -> Result<usize, BrokerError> {
        let purged = self.purger.purge(&self.database, max).await?;
        Ok(purged + sagas::purge(&self.database, max - purged).await?)
    }

    async fn change_waiting(
        &self,
        bus: &str,
        changes: &[WaitingChange],
    ) -> Result<Vec<bool>, BrokerError> {
        waiting::change(&self.database, bus, changes).await
    }

    async fn change_waiting_each(
        &self,
        bus: &str,
        changes: &[WaitingChange],
    ) -> Vec<Result<bool, BrokerError>> {
        self.held_keys.change_each(&self.database, bus, changes).await
    }

    async fn record_rule(
        &self,
        bus: &str,
        name: &str,
        rule: &str,
        latest: SystemTime,
    ) -> Result<(), BrokerError> {
        waiting::record_rule(&self.database, bus, name, rule, latest).await
    }

    async fn backlogs(&self) -> Result<Vec<Backlog>, BrokerError> {
        backlogs::list(&self.database).await
    }

    async fn move_backlog(&self, from: &str, to: &str, max: usize) -> Result<usize, BrokerError> {
        backlogs::transfer(&self.database, from, to, max).await
    }

    async fn waiting(&self, bus: &str, lease: Duration) -> Result<Box<dyn Receiver>, BrokerError> {
        QueueTable::waiting(&self.database, bus).receiver(lease).await
    }

    fn poll(&self) -> Duration {
        self.database.poll()
    }

    async fn scheduled(&self, bus: &str, max: usize) -> Result<Vec<Scheduled>, BrokerError> {
        waiting::scheduled(&self.database, bus, max).await
    }

    async fn parked(&self, bus: &str) -> Result<Box<dyn DeadLetterCursor>, BrokerError> {
        QueueTable::waiting(&self.database, bus).dead_letters().await
    }

    fn lines(&self) -> Option<&dyn Lines> {
        Some(self)
    }

    fn transactions(&self) -> Option<&dyn Transactions> {
        Some(self)
    }

    async fn diagnose(&self) -> Result<Vec<Finding>, BrokerError> {
        self.database.diagnose().await
    }
}
