use std::sync::atomic::{AtomicBool, Ordering};

use busway::transport::{QueueSpec, Receiver, ReceiverOptions, Setup, Transport};
use busway::{Bus, Clock};
use busway_pgmq::PgmqTransport;
use busway_postgres::sqlx::{self, AssertSqlSafe, Connection, PgConnection, PgPool, Row};
use url::Url;

use super::{HOUR, PATIENCE};

/// An empty database of one test's own.
pub(crate) struct TestDatabase {
    pub(crate) url: Url,
    pub(crate) pool: PgPool,
    server: Url,
    has_role: AtomicBool,
}

impl TestDatabase {
    pub(crate) async fn new() -> Self {
        Self::on(std::env::var("DATABASE_URL").expect("set DATABASE_URL").parse().unwrap()).await
    }

    pub(crate) async fn on(server: Url) -> Self {
        let name = format!("test_{}", Clock::system().new_id().simple());
        run(&server, format!("CREATE DATABASE {name}")).await;
        let mut url = server.clone();
        url.set_path(&name);
        let pool = PgPool::connect_lazy(url.as_str()).unwrap();
        Self { pool, url, server, has_role: AtomicBool::new(false) }
    }

    /// Its name, which is also that of its [`role`](Self::role).
    pub(crate) fn name(&self) -> &str {
        &self.url.path()[1..]
    }

    /// Makes a role that owns nothing and has no grants, and gives its URL.
    pub(crate) async fn role(&self) -> Url {
        let (name, password) = (self.name(), Clock::system().new_id().simple().to_string());
        let create = AssertSqlSafe(format!("CREATE ROLE {name} LOGIN PASSWORD '{password}'"));
        let hint = "the role of DATABASE_URL needs CREATEROLE, as a new `scripts/brokers up` gives";
        sqlx::raw_sql(create).execute(&self.pool).await.expect(hint);
        self.has_role.store(true, Ordering::Relaxed);
        let mut url = self.url.clone();
        url.set_username(name).and(url.set_password(Some(&password))).unwrap();
        url
    }

    /// Sets up the bus, and gives the URL of a role that has the book's grants.
    pub(crate) async fn granted_role(&self) -> Url {
        self.bus().await;
        let url = self.role().await;
        let book = include_str!("../../../../../book/src/transports/pgmq.md");
        let grants = &book[book.find("GRANT USAGE ON SCHEMA").unwrap()..];
        self.run(&grants[..grants.find("```").unwrap()].replace("shop", self.name())).await;
        url
    }

    /// Installs what version 0.1.0 did, on top of pgmq.
    pub(crate) async fn install_first_release(&self) {
        self.run(concat!(
            "CREATE SCHEMA busway; \
             CREATE TABLE busway.migrations (name text PRIMARY KEY, applied_at timestamptz); \
             INSERT INTO busway.migrations VALUES ('shared_1'), ('pgmq_1'), ('store_1'), ('lines_1');",
            include_str!("../../../../busway-postgres/migrations/shared_1.sql"),
            include_str!("../../../migrations/pgmq_1.sql"),
            include_str!("../../../../busway-postgres/migrations/store_1.sql"),
            include_str!("../../../../busway-postgres/migrations/lines_1.sql"),
        ))
        .await;
    }

    /// Waits until `sql` gives true.
    pub(crate) async fn until(&self, sql: &str) {
        let asked = async {
            while self.ask(sql).await != "t" {
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            }
        };
        assert!(tokio::time::timeout(PATIENCE, asked).await.is_ok(), "never true: {sql}");
    }

    pub(crate) async fn transport(&self) -> PgmqTransport {
        PgmqTransport::connect(self.url.as_str()).await.unwrap()
    }

    pub(crate) async fn bus(&self) -> Bus {
        Bus::builder(self.transport().await).await.unwrap()
    }

    /// A transport with the queue `jobs`, and a receiver that has found it empty.
    pub(crate) async fn jobs(&self) -> (PgmqTransport, Box<dyn Receiver>) {
        let transport = self.transport().await;
        transport.prepare(Setup::Create).await.unwrap();
        transport.declare(&QueueSpec::new("jobs"), Setup::Create).await.unwrap();
        let receiver = transport.receiver("jobs", ReceiverOptions::new(HOUR)).await.unwrap();
        assert!(receiver.fetch(1).await.unwrap().is_empty());
        (transport, receiver)
    }

    pub(crate) async fn run(&self, sql: &str) {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&self.pool).await.unwrap();
    }

    /// The first value that `sql` gives, as psql would print it.
    pub(crate) async fn ask(&self, sql: &str) -> String {
        let row = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_one(&self.pool).await.unwrap();
        row.get_unchecked(0)
    }
}

impl Drop for TestDatabase {
    fn drop(&mut self) {
        let remove = async {
            run(&self.server, format!("DROP DATABASE {} WITH (FORCE)", self.name())).await;
            if self.has_role.load(Ordering::Relaxed) {
                run(&self.server, format!("DROP ROLE {}", self.name())).await;
            }
        };
        tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(remove));
    }
}

async fn run(server: &Url, sql: String) {
    let mut connection = PgConnection::connect(server.as_str()).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
}
