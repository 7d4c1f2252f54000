use busway::transport::{QueueSpec, Receiver, Setup, Transport};
use busway::{Bus, Clock};
use busway_pgmq::PgmqTransport;
use busway_postgres::sqlx::{self, AssertSqlSafe, Connection, PgConnection, PgPool, Row};
use url::Url;

use super::HOUR;

/// An empty database of one test's own.
pub(crate) struct TestDatabase {
    pub(crate) url: Url,
    pub(crate) pool: PgPool,
    server: Url,
}

impl TestDatabase {
    pub(crate) async fn new() -> Self {
        let server: Url = std::env::var("DATABASE_URL").expect("set DATABASE_URL").parse().unwrap();
        let name = format!("test_{}", Clock::system().new_id().simple());
        run(&server, format!("CREATE DATABASE {name}")).await;
        let mut url = server.clone();
        url.set_path(&name);
        Self { pool: PgPool::connect_lazy(url.as_str()).unwrap(), url, server }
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
        let receiver = transport.receiver("jobs", HOUR).await.unwrap();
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
        let sql = format!("DROP DATABASE {} WITH (FORCE)", &self.url.path()[1..]);
        let runtime = tokio::runtime::Handle::current();
        tokio::task::block_in_place(|| runtime.block_on(run(&self.server, sql)));
    }
}

async fn run(server: &Url, sql: String) {
    let mut connection = PgConnection::connect(server.as_str()).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
}
