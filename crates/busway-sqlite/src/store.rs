//! The store's side of the seam.

use std::sync::Arc;
use std::time::Duration;

use busway_core::async_trait;
use busway_core::store::{
    Admin, Answer, BrokerError, Capabilities, Changes, Connection, DeadLetterCursor, Depth,
    Finding, List, Page, Peek, Receiver, ReceiverOptions, RecordChange, Scan, Scheduled, Setup,
    Store, Transaction, Transactions,
};
use sqlx::SqliteConnection;

use crate::database::{Database, Terms, Work};
use crate::messages::{self, SqliteReceiver, admin, groups, insert};
use crate::records;
use crate::transaction::{self, Spare, SqliteTransaction};

/// A store in a SQLite file, for any broker. Clones share their connections.
///
/// ```no_run
/// # use busway::{Bus, MemoryTransport};
/// # use busway_sqlite::SqliteStore;
/// # async fn example(transport: MemoryTransport) -> Result<(), busway::BoxError> {
/// let bus = Bus::builder(transport).store(SqliteStore::connect("sqlite://bus.db").await?).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct SqliteStore {
    pub(crate) database: Database,
    spare: Spare,
}

impl SqliteStore {
    /// Uses the file at a URL such as `sqlite://bus.db`. It is created when a bus is built on it.
    pub async fn connect(url: &str) -> Result<Self, BrokerError> {
        Ok(Self { database: Database::open(url).await?, spare: Spare::default() })
    }

    async fn join(
        &self,
        changes: Changes<'_>,
        transaction: &mut Connection,
    ) -> Result<Vec<Answer>, BrokerError> {
        let (target, renewals) = (&self.database.target, &self.database.renewals);
        let on = transaction::join(target, transaction).await?;
        let answers = match changes {
            Changes::Records(changes) => records::apply(on, renewals, changes).await,
            Changes::Timed(list, changes) => {
                insert::change_timed(on, renewals, &messages::timed(list), changes).await
            }
            Changes::Grouped(list, entries) => {
                insert::append(on, &messages::grouped(list), entries).await
            }
            Changes::Groups(list, changes) => {
                groups::change(on, &messages::grouped(list), changes).await
            }
        };
        answers.map_err(|error| target.explain(&error))
    }

    /// While a transaction holds the lock, the other writes fail soon and the core tries them
    /// again. Renewals of claims would otherwise wait behind them.
    async fn change_records(
        &self,
        changes: &[RecordChange],
    ) -> Result<Vec<Result<Answer, BrokerError>>, BrokerError> {
        let database = &self.database;
        let all_made = |answers: Vec<Answer>| answers.into_iter().map(Ok).collect();
        let data = (database.renewals.clone(), Arc::<[RecordChange]>::from(changes));
        let apply: Work<(_, Arc<[_]>), _> =
            |(renewals, changes), on| Box::pin(records::apply(on, renewals, changes));
        let writes = changes.iter().filter_map(|change| change.write.as_ref());
        let Some(durable) = writes.map(|write| write.durable).max() else {
            return database.read(data, apply).await.map(all_made);
        };
        let terms = Terms { durable, patience: Duration::from_millis(50) };
        if let Some(answers) = database.try_write(terms, data.clone(), apply).await? {
            return Ok(all_made(answers));
        }
        let renewed = database.read(data.clone(), |(renewals, changes), on| {
            Box::pin(records::renew_claims(on, renewals, changes))
        });
        let renewed = renewed.await?;
        if !renewed.contains(&true) {
            let terms = terms.within(Duration::from_secs(1));
            return database.write(terms, data, apply).await.map(all_made);
        }
        let answer = |made: bool| made.then_some(Answer::Made);
        let answers = renewed.into_iter().map(answer);
        Ok(answers.map(|it| it.ok_or_else(|| database.target.held_too_long())).collect())
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn prepare(&self, setup: Setup) -> Result<Capabilities, BrokerError> {
        self.database.prepare(setup).await?;
        let mut transactions = Transactions::on::<SqliteConnection>(1);
        transactions.database = Some(self.database.id());
        let mut capabilities = Capabilities::default();
        capabilities.transactions = Some(transactions);
        Ok(capabilities)
    }

    async fn apply(
        &self,
        changes: Changes<'_>,
        transaction: Option<&mut Connection>,
    ) -> Vec<Result<Answer, BrokerError>> {
        let database = &self.database;
        changes.each(match (changes, transaction) {
            (_, Some(transaction)) => self.join(changes, transaction).await,
            (Changes::Records(changes), None) => match self.change_records(changes).await {
                Ok(answers) => return answers,
                Err(error) => Err(error),
            },
            (Changes::Timed(list, changes), None) => {
                let data = (database.renewals.clone(), messages::timed(list), changes.to_vec());
                let made =
                    database.write(Terms::DURABLE, data, |(renewals, queue, changes), on| {
                        Box::pin(insert::change_timed(on, renewals, queue, changes))
                    });
                made.await
            }
            (Changes::Grouped(list, entries), None) => {
                let data = (messages::grouped(list), entries.to_vec());
                let made = database.write(Terms::DURABLE, data, |(queue, entries), on| {
                    Box::pin(insert::append(on, queue, entries))
                });
                made.await
            }
            (Changes::Groups(list, changes), None) => {
                let data = (messages::grouped(list), changes.to_vec());
                let made = database.write(Terms::VOLATILE, data, |(queue, changes), on| {
                    Box::pin(groups::change(on, queue, changes))
                });
                made.await
            }
        })
    }

    async fn scan(&self, scan: &Scan<'_>) -> Result<Page, BrokerError> {
        records::scan(&self.database, scan).await
    }

    async fn receiver(
        &self,
        list: &List,
        options: ReceiverOptions,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        Ok(SqliteReceiver::open(&self.database, &messages::queue_of(list), options))
    }

    async fn begin(
        &self,
        first: &[RecordChange],
    ) -> Result<(Box<dyn Transaction>, Vec<Answer>), BrokerError> {
        let mut transaction = SqliteTransaction::begin(&self.database, &self.spare).await?;
        let answers = records::apply(transaction.sqlite(), &self.database.renewals, first).await;
        Ok((Box::new(transaction), answers.map_err(|error| self.database.target.explain(&error))?))
    }
}

#[async_trait]
impl Admin<List, List> for SqliteStore {
    async fn queues(&self) -> Result<Vec<List>, BrokerError> {
        let query = sqlx::query(include_str!("messages/in_use.sql"));
        let queues = self.database.rows::<(String,)>(query).await?;
        Ok(queues.iter().filter_map(|(queue,)| messages::list_of(queue)).collect())
    }

    async fn depth(&self, list: &List) -> Result<Depth, BrokerError> {
        admin::depth(&self.database, &messages::queue_of(list)).await
    }

    async fn dead_letters(&self, list: &List) -> Result<Box<dyn DeadLetterCursor>, BrokerError> {
        admin::dead_letters(&self.database, &messages::queue_of(list)).await
    }

    async fn peek(&self, list: &List, which: Peek<'_>) -> Result<Vec<Scheduled>, BrokerError> {
        admin::peek(&self.database, &messages::queue_of(list), which).await
    }

    async fn move_messages(
        &self,
        from: &List,
        to: &List,
        max: usize,
    ) -> Result<usize, BrokerError> {
        let data = (messages::queue_of(from), messages::queue_of(to), max);
        let moved = self
            .database
            .write(Terms::DURABLE, data, |it, on| Box::pin(admin::move_messages(on, it)));
        moved.await
    }

    async fn diagnose(&self) -> Result<Vec<Finding>, BrokerError> {
        self.database.diagnose().await
    }
}

busway_core::brief_debug!(SqliteStore, |it| database = it.database);
