use std::sync::Arc;

use busway_core::async_trait;
use busway_core::envelope::Envelope;
use busway_core::store::Store;
use busway_core::transport::{
    Accepted, Access, Admin, BrokerError, Capabilities, Connection, DeadLetterCursor, Depth,
    Finding, Identity, Outgoing, Peek, QueueSpec, Receiver, ReceiverOptions, Scheduled, Setup,
    Transport,
};
use busway_postgres::PostgresStore;
use busway_postgres::database::{Database, Lane};
use busway_postgres::queue::{Counter, QueueTable};
use busway_postgres::sqlx::{self, PgPool};

use crate::replies::Replies;
use crate::{body, names, pause, send, setup};

/// pgmq queues in a PostgreSQL database, which is also the bus's store.
///
/// It uses pgmq 1.5 or later where that is present, and installs it where it is not.
///
/// ```no_run
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let transport = busway_pgmq::PgmqTransport::connect("postgres://app@localhost/shop").await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct PgmqTransport {
    database: Database,
    replies: Arc<Replies>,
    counter: Arc<Counter>,
}

impl PgmqTransport {
    /// Connects to the database at a `postgres://` URL.
    pub async fn connect(url: &str) -> Result<Self, BrokerError> {
        Database::connect(url).await.map(Self::on)
    }

    /// Uses the database that `pool` connects to. Handlers' transactions run on `pool`, and all
    /// else on connections that are made from its options.
    pub fn from_pool(pool: PgPool) -> Self {
        Self::on(Database::from_pool(pool))
    }

    /// The SQL that creates or upgrades what the transport and its store keep in the schema
    /// `busway`, for those who run their own migrations. Running it again does no harm.
    pub fn schema_sql() -> String {
        let name_the_broker = "INSERT INTO busway.identity (name) \
                               VALUES ('postgres:' || gen_random_uuid()) ON CONFLICT DO NOTHING;\n";
        [&setup::SCHEMA.sql(), name_the_broker, &PostgresStore::schema_sql()].join("\n")
    }

    fn on(database: Database) -> Self {
        Self { replies: Replies::new(&database), counter: Arc::default(), database }
    }

    async fn identity(&self) -> Result<String, BrokerError> {
        let query = sqlx::query("SELECT name FROM busway.identity");
        let mut names = self.database.rows(Lane::Admin, "read busway.identity", query).await?;
        names.pop().map(|(name,)| name).ok_or_else(|| {
            BrokerError::missing(format_args!(
                "busway.identity at {} is empty; start once without `verify_only`",
                self.database.address()
            ))
        })
    }

    fn table(&self, endpoint: &str) -> QueueTable {
        QueueTable::pgmq(&self.database, names::queue_of(endpoint))
    }
}

#[async_trait]
impl Transport for PgmqTransport {
    fn capabilities(&self) -> Capabilities {
        let mut can = Capabilities::new("pgmq");
        can.address = Some(self.database.address().to_string());
        (can.exclusive_reader, can.inboxes, can.keeps_key_order) = (true, true, true);
        (can.fetches_in_flight, can.poll) = (2, self.database.poll());
        can
    }

    async fn prepare(&self, setup: Setup) -> Result<Identity, BrokerError> {
        setup::prepare(&self.database, setup).await?;
        let mut identity = Identity::new(self.identity().await);
        identity.database = Some(self.database.read_id().await?.to_string());
        Ok(identity)
    }

    async fn declare(&self, queue: &QueueSpec, setup: Setup) -> Result<(), BrokerError> {
        setup::declare(&self.database, queue, setup).await
    }

    fn check(&self, envelope: &Envelope) -> Result<(), BrokerError> {
        body::check(&envelope.body)
    }

    async fn send(
        &self,
        batch: &[Outgoing],
        transaction: Option<&mut Connection>,
    ) -> Vec<Result<Accepted, BrokerError>> {
        let each = |whole: Result<(), _>| vec![whole.map(|()| Accepted::Stored); batch.len()];
        if let Some(connection) = transaction {
            return each(send::send_in(&self.database, connection, batch).await);
        } else if batch.first().is_some_and(Outgoing::is_reply) {
            return each(self.replies.send(batch).await);
        }
        let results = send::send(&self.database, batch).await;
        self.replies.expect_for(batch);
        results
    }

    async fn receiver(
        &self,
        queue: &str,
        ReceiverOptions { lease, access, .. }: ReceiverOptions,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        match access {
            Access::Shared => self.table(queue).receiver(lease).await,
            Access::Exclusive => self.table(queue).sole_receiver(lease).await,
            Access::Inbox => Ok(self.replies.inbox(queue).await),
        }
    }

    fn store(&self) -> Option<Arc<dyn Store>> {
        Some(Arc::new(PostgresStore::from(self.database.clone())))
    }
}

#[async_trait]
impl Admin<str, QueueSpec> for PgmqTransport {
    async fn queues(&self) -> Result<Vec<QueueSpec>, BrokerError> {
        let query = sqlx::query(include_str!("queues.sql"));
        let rows = self.database.rows(Lane::Admin, "list the queues", query).await?;
        let spec = |(queue, events): (String, Vec<String>)| {
            QueueSpec::new(names::endpoint_of(&queue)).subscribing(events)
        };
        Ok(rows.into_iter().map(spec).collect())
    }

    async fn depth(&self, queue: &str) -> Result<Depth, BrokerError> {
        self.counter.depth(&self.table(queue)).await
    }

    async fn peek(&self, queue: &str, which: Peek<'_>) -> Result<Vec<Scheduled>, BrokerError> {
        self.table(queue).ready(which.max).await
    }

    async fn dead_letters(&self, queue: &str) -> Result<Box<dyn DeadLetterCursor>, BrokerError> {
        self.table(queue).dead_letters().await
    }

    async fn paused(&self, known: Option<&[String]>) -> Result<Vec<String>, BrokerError> {
        match known {
            Some(known) => Ok(pause::other_than(&self.database, known).await),
            None => pause::list(&self.database).await,
        }
    }

    async fn set_paused(&self, queue: &str, paused: bool) -> Result<(), BrokerError> {
        pause::set(&self.database, queue, paused).await
    }

    async fn diagnose(&self) -> Result<Vec<Finding>, BrokerError> {
        setup::diagnose(&self.database).await
    }
}
