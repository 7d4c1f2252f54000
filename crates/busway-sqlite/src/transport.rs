//! The broker's side of the seam.

use std::sync::Arc;
use std::time::Duration;

use busway_core::async_trait;
use busway_core::store::Store;
use busway_core::transport::{
    Accepted, Access, Admin, BrokerError, BrokerErrorKind, Capabilities, Connection,
    DeadLetterCursor, Depth, Finding, Identity, Outgoing, Peek, QueueSpec, Receiver,
    ReceiverOptions, Scheduled, Setup, Transport,
};

use crate::database::{Awaited, Database, Terms, Work, array};
use crate::messages::insert::Sends;
use crate::messages::{self, SqliteReceiver, admin};
use crate::{SqliteStore, transaction};

/// A broker in a SQLite file, which is also its store. Clones share their connections.
///
/// ```no_run
/// # use busway::Bus;
/// # use busway_sqlite::SqliteTransport;
/// # async fn example() -> Result<(), busway::BoxError> {
/// let bus = Bus::builder(SqliteTransport::connect("sqlite://bus.db").await?).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct SqliteTransport {
    store: SqliteStore,
}

impl SqliteTransport {
    /// Uses the file at a URL such as `sqlite://bus.db`. It is created when a bus is built on it.
    pub async fn connect(url: &str) -> Result<Self, BrokerError> {
        Ok(Self { store: SqliteStore::connect(url).await? })
    }

    fn database(&self) -> &Database {
        &self.store.database
    }

    /// The queue with its subscriptions, or `Missing`.
    async fn declared(&self, queue: &str) -> Result<QueueSpec, BrokerError> {
        let declared = self.queues().await?.into_iter().find(|spec| spec.name == queue);
        declared.ok_or_else(|| self.lacks(format!("queue named `{queue}`")))
    }

    fn lacks(&self, what: String) -> BrokerError {
        self.database().target.fault(BrokerErrorKind::Missing, format_args!("has no {what}"))
    }

    async fn create(&self, queue: &QueueSpec) -> Result<(), BrokerError> {
        let declare: Work<QueueSpec, _> = |queue, on| {
            let declare = sqlx::query(include_str!("declare.sql")).bind(&queue.name);
            let declare = declare.bind(array(&queue.subscribe)).bind(array(&queue.unsubscribe));
            Box::pin(declare.execute(on))
        };
        let (database, queue) = (self.database().clone(), queue.clone());
        if !queue.subscribe.is_empty() || !queue.unsubscribe.is_empty() {
            let terms = Terms::DURABLE.within(Duration::from_secs(50));
            return database.write(terms, queue, declare).await.map(drop);
        }
        // The core declares a queue before a transaction's first send to it, and that transaction
        // may be the one with the lock. Messages do not need the queue's row, so it can come later.
        let briefly = Terms::DURABLE.within(Duration::from_millis(100));
        if database.try_write(briefly, queue.clone(), declare).await?.is_none() {
            let terms = Terms::DURABLE.within(Duration::MAX);
            let later = async move { database.write(terms, queue, declare).await };
            self.database().runtime.spawn(later);
        }
        Ok(())
    }

    async fn send_in(
        &self,
        batch: &[Outgoing],
        transaction: &mut Connection,
    ) -> Result<Vec<Accepted>, BrokerError> {
        let (target, sends) = (&self.database().target, Sends::new(batch));
        let connection = transaction::join(target, transaction).await?;
        sends.store(connection).await.map_err(|error| target.explain(&error))
    }
}

#[async_trait]
impl Transport for SqliteTransport {
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::new("sqlite");
        capabilities.exclusive_reader = true;
        capabilities.inboxes = true;
        // A batch is stored whole or not at all.
        capabilities.keeps_key_order = true;
        capabilities.send_batch = 2048;
        capabilities
    }

    async fn prepare(&self, setup: Setup) -> Result<Identity, BrokerError> {
        let mut identity = Identity::new(Ok(self.database().prepare(setup).await?));
        identity.database = Some(self.database().id());
        Ok(identity)
    }

    /// It reads first, so that a worker can start while a transaction holds the lock.
    async fn declare(&self, queue: &QueueSpec, setup: Setup) -> Result<(), BrokerError> {
        let checked =
            self.declared(&queue.name).await.and_then(|QueueSpec { subscribe, .. }| {
                match queue.subscribe.iter().find(|event| !subscribe.contains(event)) {
                    Some(it) => {
                        Err(self.lacks(format!("subscription of `{}` to `{it}`", queue.name)))
                    }
                    None => Ok(queue.unsubscribe.iter().all(|event| !subscribe.contains(event))),
                }
            });
        match (checked, setup) {
            (Ok(true), _) => Ok(()),
            (checked, Setup::Verify) => checked.map(drop),
            (_, Setup::Create) => self.create(queue).await,
        }
    }

    async fn send(
        &self,
        batch: &[Outgoing],
        transaction: Option<&mut Connection>,
    ) -> Vec<Result<Accepted, BrokerError>> {
        let sent = if let Some(transaction) = transaction {
            self.send_in(batch, transaction).await
        } else {
            let terms = Terms { durable: !batch.iter().all(Outgoing::is_reply), ..Terms::DURABLE };
            self.database().write(terms, Sends::new(batch), |it, on| Box::pin(it.store(on))).await
        };
        match sent {
            Ok(answers) => answers.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error); batch.len()],
        }
    }

    async fn receiver(
        &self,
        queue: &str,
        options: ReceiverOptions,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        let inbox = (options.access == Access::Inbox).then(|| messages::inbox(queue));
        Ok(SqliteReceiver::open(self.database(), inbox.as_deref().unwrap_or(queue), options))
    }

    fn store(&self) -> Option<Arc<dyn Store>> {
        Some(Arc::new(self.store.clone()))
    }
}

#[async_trait]
impl Admin<str, QueueSpec> for SqliteTransport {
    async fn queues(&self) -> Result<Vec<QueueSpec>, BrokerError> {
        let query = sqlx::query(
            "SELECT name, event FROM busway_queues LEFT JOIN busway_subscriptions ON queue = name
             ORDER BY name, event",
        );
        let rows = self.database().rows::<(String, Option<String>)>(query).await?;
        let queues = rows.chunk_by(|a, b| a.0 == b.0).map(|rows| {
            QueueSpec::new(&rows[0].0).subscribing(rows.iter().flat_map(|(_, event)| event))
        });
        Ok(queues.collect())
    }

    async fn depth(&self, queue: &str) -> Result<Depth, BrokerError> {
        let depth = admin::depth(self.database(), queue).await?;
        // A queue that a transaction has just sent to may not have its row yet.
        if depth == Depth::new(0, 0).with_details(0, 0, None) {
            self.declared(queue).await?;
        }
        Ok(depth)
    }

    async fn peek(&self, queue: &str, which: Peek<'_>) -> Result<Vec<Scheduled>, BrokerError> {
        admin::ready(self.database(), queue, which.max).await
    }

    async fn dead_letters(&self, queue: &str) -> Result<Box<dyn DeadLetterCursor>, BrokerError> {
        self.declared(queue).await?;
        admin::dead_letters(self.database(), queue).await
    }

    async fn paused(&self, known: Option<&[String]>) -> Result<Vec<String>, BrokerError> {
        if let Some(known) = known {
            self.database().wait_for(Awaited::Pauses(known.to_vec())).await?;
        }
        let query = sqlx::query("SELECT name FROM busway_queues WHERE paused ORDER BY name");
        Ok(self.database().rows(query).await?.into_iter().map(|(name,)| name).collect())
    }

    async fn set_paused(&self, queue: &str, paused: bool) -> Result<(), BrokerError> {
        let data = (queue.to_owned(), paused);
        let set = self.database().write(Terms::DURABLE, data, |(queue, paused), on| {
            let set = sqlx::query("UPDATE busway_queues SET paused = ? WHERE name = ?");
            Box::pin(set.bind(paused).bind(queue).execute(on))
        });
        match set.await?.rows_affected() {
            0 => Err(self.lacks(format!("queue named `{queue}`"))),
            _ => Ok(()),
        }
    }

    async fn diagnose(&self) -> Result<Vec<Finding>, BrokerError> {
        self.database().diagnose().await
    }
}
