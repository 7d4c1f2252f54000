//! PostgreSQL's suites under a role that owns nothing, and has only the book's grants.

use std::sync::Arc;

use busway::pgmq::PgmqTransport;
use busway::postgres::PostgresStore;
use busway::postgres::sqlx::{self, AssertSqlSafe, Connection, PgConnection};
use busway::store::Store;
use busway::transport::Transport;
use busway::{BoxError, async_trait};
use busway_test::conformance::{
    Fixture, StoreFixture, TransportFixture, flow_suite, packed_suite, patterns_suite, store_suite,
    stored_bus_suite, transport_suite,
};
use url::Url;

use crate::pgmq::Database;

mod slow {
    use super::*;

    store_suite! {
        #[ignore = "needs PostgreSQL at DATABASE_URL"]
        Guest { transactions: true }
    }

    transport_suite! {
        #[ignore = "needs PostgreSQL at DATABASE_URL"]
        Guest { leases_run_out: true, holds_any_bytes: false }
    }
    patterns_suite! {
        #[ignore = "needs PostgreSQL at DATABASE_URL"]
        Guest
    }
    flow_suite! {
        #[ignore = "needs PostgreSQL at DATABASE_URL"]
        Guest
    }
    packed_suite! {
        #[ignore = "needs PostgreSQL at DATABASE_URL"]
        Guest
    }
    stored_bus_suite! {
        #[ignore = "needs PostgreSQL at DATABASE_URL"]
        Guest
    }
}

const BOOK: &str = include_str!("../../book/src/transports/pgmq.md");

struct Guest {
    database: Database,
    url: Url,
    /// How many tables the administrator's set-up made.
    tables: usize,
}

async fn run(url: &str, sql: String) -> Result<(), BoxError> {
    let mut connection = PgConnection::connect(url).await?;
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await?;
    Ok(connection.close().await?)
}

async fn set_up(database: &Database, role: &str, password: &str) -> Result<usize, BoxError> {
    busway::connect(database.url()).await?;
    let grants = &BOOK[BOOK.find("GRANT USAGE ON SCHEMA").ok_or("the book has no grants")?..];
    let grants = grants.split("```").next().unwrap_or_default().replace("shop", role);
    run(&database.url(), format!("CREATE ROLE {role} LOGIN PASSWORD '{password}'; {grants}"))
        .await?;
    database.count_queues().await
}

#[async_trait]
impl Fixture for Guest {
    async fn create() -> Result<Self, BoxError> {
        let (role, password) = (crate::unique_name(), crate::unique_name());
        let database = Database::create().await?;
        let mut url: Url = database.url().parse()?;
        url.set_username(&role).and(url.set_password(Some(&password))).map_err(|()| "no host")?;
        match set_up(&database, &role, &password).await {
            Ok(tables) => Ok(Self { database, url, tables }),
            Err(error) => database.destroy().await.and(Err(error)),
        }
    }

    async fn destroy(&self) -> Result<(), BoxError> {
        self.database.destroy().await?;
        let server = crate::url_in("DATABASE_URL")?;
        run(server.as_str(), format!("DROP ROLE {}", self.url.username())).await
    }
}

#[async_trait]
impl TransportFixture for Guest {
    async fn connect(&self) -> Result<Arc<dyn Transport>, BoxError> {
        Ok(Arc::new(PgmqTransport::connect(self.url.as_str()).await?))
    }

    async fn send_raw(&self, queue: &str, kind: Option<&str>, body: &[u8]) -> Result<(), BoxError> {
        self.database.send_raw(queue, kind, body).await
    }

    async fn count_queues(&self) -> Result<usize, BoxError> {
        Ok(self.database.count_queues().await? - self.tables)
    }
}

#[async_trait]
impl StoreFixture for Guest {
    async fn connect_store(&self) -> Result<Arc<dyn Store>, BoxError> {
        Ok(Arc::new(PostgresStore::connect(self.url.as_str()).await?))
    }
}
