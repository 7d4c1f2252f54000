mod held_keys;
mod lines;
mod purge;
mod records;
mod waiting;

use std::sync::Arc;

use busway_core::async_trait;
use busway_core::store::{
    Admin, Answer, BrokerError, Capabilities, Changes, Connection, DeadLetterCursor, Depth,
    Finding, List, Page, Peek, Receiver, ReceiverOptions, RecordChange, Scan, Scheduled, Setup,
    Store, TimedChange, Transaction, Transactions,
};
use sqlx::{PgConnection, PgPool};

use crate::database::{Database, Lane, Migration, Schema, limit};
use crate::queue::{Counter, LinesReceiver, QueueTable};
use crate::transaction::{HandlerTransaction, Lender};
use held_keys::HeldKeys;
use purge::Purger;

const SCHEMA: Schema = Schema(&[
    Migration::SHARED,
    Migration { name: "store_1", sql: include_str!("../../migrations/store_1.sql") },
    Migration { name: "lines_1", sql: include_str!("../../migrations/lines_1.sql") },
    Migration { name: "records_1", sql: include_str!("../../migrations/records_1.sql") },
    Migration { name: "store_2", sql: include_str!("../../migrations/store_2.sql") },
    Migration { name: "lines_2", sql: include_str!("../../migrations/lines_2.sql") },
    Migration { name: "backlogs_1", sql: include_str!("../../migrations/backlogs_1.sql") },
    Migration { name: "lines_3", sql: include_str!("../../migrations/lines_3.sql") },
]);

/// Busway's store in a PostgreSQL database, with transactions.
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

    fn table(&self, list: &List) -> QueueTable {
        match list {
            List::Timed(name) => QueueTable::waiting(&self.database, name),
            List::Grouped(name) => QueueTable::heads(&self.database, name),
        }
    }

    /// A run of entries with guards shares a statement, and so does a run of other changes.
    async fn change_timed(
        &self,
        list: &str,
        changes: &[TimedChange],
        mut transaction: Option<&mut Connection>,
    ) -> Vec<Result<Answer, BrokerError>> {
        let is_plain = |change: &TimedChange| change.entry().is_none_or(|it| it.guard.is_none());
        let (database, mut answers) = (&self.database, Vec::with_capacity(changes.len()));
        for run in Vec::from_iter(changes.chunk_by(|a, b| is_plain(a) == is_plain(b))) {
            let transaction = transaction.as_deref_mut();
            if !is_plain(&run[0]) {
                let whole = waiting::add_guarded(database, list, run, transaction).await;
                answers.extend(Changes::Timed(list, run).each(whole));
            } else if transaction.is_some() {
                let whole = waiting::change(database, list, run, transaction).await;
                answers.extend(Changes::Timed(list, run).each(whole));
            } else {
                answers.extend(self.held_keys.change_each(database, list, run).await);
            }
        }
        answers
    }
}

#[doc(hidden)]
impl From<Database> for PostgresStore {
    fn from(database: Database) -> Self {
        Self {
            lender: Arc::new(Lender::new(&database)),
            held_keys: Arc::default(),
            counter: Arc::default(),
            purger: Arc::new(Purger::new()),
            database,
        }
    }
}

#[async_trait]
impl Store for PostgresStore {
    async fn prepare(&self, setup: Setup) -> Result<Capabilities, BrokerError> {
        SCHEMA.prepare(&self.database, setup).await?;
        let mut transactions = Transactions::on::<PgConnection>(self.database.transactions());
        transactions.database = Some(self.database.read_id().await?.to_string());
        let mut capabilities = Capabilities::default();
        (capabilities.poll, capabilities.transactions) = (self.database.poll(), Some(transactions));
        Ok(capabilities)
    }

    async fn apply(
        &self,
        changes: Changes<'_>,
        transaction: Option<&mut Connection>,
    ) -> Vec<Result<Answer, BrokerError>> {
        match changes {
            Changes::Records(records) => {
                self.purger.expect(&self.database, records);
                changes.each(records::change(&self.database, records, transaction).await)
            }
            Changes::Timed(list, timed) => self.change_timed(list, timed, transaction).await,
            Changes::Grouped(list, entries) => {
                let appended = lines::append(&self.database, list, entries, transaction).await;
                vec![appended.map(|()| Answer::Made); entries.len()]
            }
            Changes::Groups(list, groups) => {
                changes.each(lines::change(&self.database, list, groups).await)
            }
        }
    }

    async fn scan(&self, scan: &Scan<'_>) -> Result<Page, BrokerError> {
        records::scan(&self.database, scan).await
    }

    async fn receiver(
        &self,
        list: &List,
        ReceiverOptions { lease, .. }: ReceiverOptions,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        match list {
            List::Timed(_) => self.table(list).receiver(lease).await,
            List::Grouped(_) => Ok(Box::new(LinesReceiver::open(self.table(list), lease).await?)),
        }
    }

    async fn begin(
        &self,
        first: &[RecordChange],
    ) -> Result<(Box<dyn Transaction>, Vec<Answer>), BrokerError> {
        self.purger.expect(&self.database, first);
        let mut transaction = HandlerTransaction::begin(&self.database, &self.lender).await?;
        let written = transaction.start(|sql| records::write_hashed(sql, first, true)).await?;
        let connection = Some(transaction.connection());
        let answers = records::finish(&self.database, first, written, connection).await?;
        Ok((Box::new(transaction), answers))
    }
}

#[async_trait]
impl Admin<List, List> for PostgresStore {
    async fn queues(&self) -> Result<Vec<List>, BrokerError> {
        let query = sqlx::query(include_str!("lists.sql"));
        let rows = self.database.rows(Lane::Admin, "find the store's lists", query).await?;
        let list =
            |(is_grouped, name)| if is_grouped { List::Grouped(name) } else { List::Timed(name) };
        Ok(rows.into_iter().map(list).collect())
    }

    async fn depth(&self, list: &List) -> Result<Depth, BrokerError> {
        self.counter.depth(&self.table(list)).await
    }

    async fn dead_letters(&self, list: &List) -> Result<Box<dyn DeadLetterCursor>, BrokerError> {
        self.table(list).dead_letters().await
    }

    async fn peek(&self, list: &List, which: Peek<'_>) -> Result<Vec<Scheduled>, BrokerError> {
        match list {
            List::Timed(name) => waiting::peek(&self.database, name, which).await,
            List::Grouped(name) => lines::peek(&self.database, name, which).await,
        }
    }

    async fn move_messages(
        &self,
        from: &List,
        to: &List,
        max: usize,
    ) -> Result<usize, BrokerError> {
        let sql = match from {
            List::Timed(_) => "SELECT busway.move_waiting($1, $2, $3)",
            List::Grouped(_) => "SELECT busway.move_lines($1, $2, $3)",
        };
        let query = sqlx::query(sql).bind(from.name()).bind(to.name()).bind(limit(max.max(1)));
        let (moved,): (i64,) = self.database.row(Lane::Admin, "move messages", query).await?;
        Ok(moved as usize)
    }

    async fn diagnose(&self) -> Result<Vec<Finding>, BrokerError> {
        self.database.diagnose().await
    }
}
