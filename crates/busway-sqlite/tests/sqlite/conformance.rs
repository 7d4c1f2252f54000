use std::sync::Arc;

use busway::store::Store;
use busway::transport::Transport;
use busway::{BoxError, async_trait};
use busway_sqlite::sqlx::{self, Connection, SqliteConnection};
use busway_sqlite::{SqliteStore, SqliteTransport};
use busway_test::conformance::{
    Fixture, StoreFixture, TransportFixture, flow_suite, packed_suite, patterns_suite, store_suite,
    stored_bus_suite, tracking_suite, transport_suite,
};
use tempfile::TempDir;

transport_suite!(File { leases_run_out: true, holds_any_bytes: true });
store_suite!(File { transactions: true });
stored_bus_suite!(File);
patterns_suite!(File);
flow_suite!(File);
tracking_suite!(File);

mod slow {
    use super::*;

    packed_suite!(File);
}

/// A database in a folder of its own, which goes when this is dropped.
pub(crate) struct File(pub(crate) TempDir);

impl File {
    pub(crate) fn path(&self) -> std::path::PathBuf {
        self.0.path().join("bus.db")
    }

    pub(crate) fn url(&self) -> String {
        format!("sqlite://{}", self.path().display())
    }

    /// A connection such as the application would open for itself.
    pub(crate) async fn sql(&self) -> sqlx::Result<SqliteConnection> {
        SqliteConnection::connect(&format!("{}?mode=rwc", self.url())).await
    }
}

#[async_trait]
impl Fixture for File {
    async fn create() -> Result<Self, BoxError> {
        Ok(Self(TempDir::new()?))
    }

    async fn destroy(&self) -> Result<(), BoxError> {
        Ok(())
    }
}

#[async_trait]
impl TransportFixture for File {
    async fn connect(&self) -> Result<Arc<dyn Transport>, BoxError> {
        Ok(Arc::new(SqliteTransport::connect(&self.url()).await?))
    }

    async fn send_raw(&self, queue: &str, kind: Option<&str>, body: &[u8]) -> Result<(), BoxError> {
        let send = sqlx::query(
            "INSERT INTO busway_messages (queue, headers, body)
             VALUES (?, json_object('type', ?), ?)",
        );
        send.bind(queue).bind(kind).bind(body).execute(&mut self.sql().await?).await?;
        Ok(())
    }

    async fn count_queues(&self) -> Result<usize, BoxError> {
        if !self.path().exists() {
            return Ok(0);
        }
        let count = sqlx::query_scalar(
            "SELECT (SELECT count(*) FROM sqlite_schema) + (SELECT count(*) FROM busway_queues)",
        );
        let count: i64 = count.fetch_one(&mut self.sql().await?).await?;
        Ok(count.try_into()?)
    }
}

#[async_trait]
impl StoreFixture for File {
    async fn connect_store(&self) -> Result<Arc<dyn Store>, BoxError> {
        Ok(Arc::new(SqliteStore::connect(&self.url()).await?))
    }
}
