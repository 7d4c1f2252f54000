use std::sync::Arc;

use busway::pgmq::PgmqTransport;
use busway::postgres::PostgresStore;
use busway::postgres::sqlx::{self, AssertSqlSafe, Connection, PgConnection};
use busway::store::Store;
use busway::transport::Transport;
use busway::{BoxError, async_trait};
use busway_test::conformance::{
    Fixture, StoreFixture, TransportFixture, flow_suite, packed_suite, patterns_suite, store_suite,
    stored_bus_suite, tracking_suite, transport_suite,
};
use url::Url;

transport_suite! {
    #[ignore = "needs PostgreSQL at DATABASE_URL"]
    Database { leases_run_out: true, holds_any_bytes: false }
}
patterns_suite! {
    #[ignore = "needs PostgreSQL at DATABASE_URL"]
    Database
}
flow_suite! {
    #[ignore = "needs PostgreSQL at DATABASE_URL"]
    Database
}
tracking_suite! {
    #[ignore = "needs PostgreSQL at DATABASE_URL"]
    Database
}
mod slow {
    use super::*;

    stored_bus_suite! {
        #[ignore = "needs PostgreSQL at DATABASE_URL"]
        Database
    }

    packed_suite! {
        #[ignore = "needs PostgreSQL at DATABASE_URL"]
        Database
    }
}
store_suite! {
    #[ignore = "needs PostgreSQL at DATABASE_URL"]
    Database { transactions: true }
}

pub(crate) struct Database {
    server: Url,
    name: String,
}

impl Database {
    pub(crate) fn url(&self) -> String {
        let mut url = self.server.clone();
        url.set_path(&self.name);
        url.into()
    }

    async fn administer(&self, statement: String) -> Result<(), BoxError> {
        let mut connection = PgConnection::connect(self.server.as_str()).await?;
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await?;
        Ok(connection.close().await?)
    }
}

#[async_trait]
impl Fixture for Database {
    async fn create() -> Result<Self, BoxError> {
        let database = Self { server: crate::url_in("DATABASE_URL")?, name: crate::unique_name() };
        database.administer(format!("CREATE DATABASE {}", database.name)).await?;
        Ok(database)
    }

    async fn destroy(&self) -> Result<(), BoxError> {
        self.administer(format!("DROP DATABASE {} WITH (FORCE)", self.name)).await
    }
}

#[async_trait]
impl TransportFixture for Database {
    async fn connect(&self) -> Result<Arc<dyn Transport>, BoxError> {
        Ok(Arc::new(PgmqTransport::connect(&self.url()).await?))
    }

    async fn send_raw(&self, queue: &str, kind: Option<&str>, body: &[u8]) -> Result<(), BoxError> {
        let headers = kind.map(|kind| serde_json::json!({ "type": kind }).to_string());
        let send = sqlx::query("SELECT pgmq.send($1, $2::jsonb, $3::jsonb)");
        let send = send.bind(queue).bind(str::from_utf8(body)?).bind(headers);
        send.execute(&mut PgConnection::connect(&self.url()).await?).await?;
        Ok(())
    }

    async fn count_queues(&self) -> Result<usize, BoxError> {
        let count = sqlx::query_scalar("SELECT count(*) FROM pg_stat_user_tables");
        let tables: i64 = count.fetch_one(&mut PgConnection::connect(&self.url()).await?).await?;
        Ok(tables.try_into()?)
    }
}

#[async_trait]
impl StoreFixture for Database {
    async fn connect_store(&self) -> Result<Arc<dyn Store>, BoxError> {
        Ok(Arc::new(PostgresStore::connect(&self.url()).await?))
    }
}
