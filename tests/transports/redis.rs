use std::sync::Arc;

use busway::redis::redis::aio::MultiplexedConnection;
use busway::redis::redis::{AsyncConnectionConfig, Client, cmd};
use busway::redis::{RedisStore, RedisTransport};
use busway::store::Store;
use busway::transport::Transport;
use busway::{BoxError, async_trait};
use busway_test::conformance::{
    Fixture, StoreFixture, TransportFixture, flow_suite, packed_suite, patterns_suite, store_suite,
    stored_bus_suite, tracking_suite, transport_suite,
};
use url::Url;

transport_suite! {
    #[ignore = "needs Redis at REDIS_URL"]
    Prefix { leases_run_out: true, holds_any_bytes: true }
}
patterns_suite! {
    #[ignore = "needs Redis at REDIS_URL"]
    Prefix
}
flow_suite! {
    #[ignore = "needs Redis at REDIS_URL"]
    Prefix
}
tracking_suite! {
    #[ignore = "needs Redis at REDIS_URL"]
    Prefix
}
packed_suite! {
    #[ignore = "needs Redis at REDIS_URL"]
    Prefix
}
store_suite! {
    #[ignore = "needs Redis at REDIS_URL"]
    Prefix { transactions: false }
}
stored_bus_suite! {
    #[ignore = "needs Redis at REDIS_URL"]
    Prefix
}

/// The keys under one prefix.
pub(crate) struct Prefix {
    server: Url,
    name: String,
}

impl Prefix {
    fn url(&self) -> String {
        let mut url = self.server.clone();
        url.query_pairs_mut().append_pair("prefix", &self.name);
        url.into()
    }

    async fn client(&self) -> Result<MultiplexedConnection, BoxError> {
        let patient =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let client = Client::open(self.server.as_str())?;
        Ok(client.get_multiplexed_async_connection_with_config(&patient).await?)
    }

    async fn keys(&self) -> Result<Vec<Vec<u8>>, BoxError> {
        let pattern = format!("{}:*", self.name);
        Ok(cmd("KEYS").arg(pattern).query_async(&mut self.client().await?).await?)
    }
}

#[async_trait]
impl Fixture for Prefix {
    async fn create() -> Result<Self, BoxError> {
        Ok(Self { server: crate::url_in("REDIS_URL")?, name: crate::unique_name() })
    }

    async fn destroy(&self) -> Result<(), BoxError> {
        let keys = self.keys().await?;
        if !keys.is_empty() {
            cmd("UNLINK").arg(keys).exec_async(&mut self.client().await?).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl TransportFixture for Prefix {
    async fn connect(&self) -> Result<Arc<dyn Transport>, BoxError> {
        Ok(Arc::new(RedisTransport::connect(&self.url()).await?))
    }

    async fn send_raw(&self, queue: &str, kind: Option<&str>, body: &[u8]) -> Result<(), BoxError> {
        let mut add = cmd("XADD");
        add.arg(format!("{}:{{{queue}}}:queue", self.name)).arg("*");
        add.arg(kind.map(|kind| ("type", kind))).arg("body").arg(body);
        Ok(add.exec_async(&mut self.client().await?).await?)
    }

    async fn count_queues(&self) -> Result<usize, BoxError> {
        Ok(self.keys().await?.len())
    }
}

#[async_trait]
impl StoreFixture for Prefix {
    async fn connect_store(&self) -> Result<Arc<dyn Store>, BoxError> {
        Ok(Arc::new(RedisStore::connect(&self.url()).await?))
    }
}
