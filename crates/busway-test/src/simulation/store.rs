//! The store, as a process reaches it over its link.

use std::sync::Arc;
use std::time::Duration;

use busway::async_trait;
use busway::transport::BrokerError;

use super::link::Link;
use super::reader::Reader;
use crate::tap::{Answer, StoreCall, StoreTap, Tap};

impl Link {
    async fn pass(&self, when: &str, call: StoreCall) -> Result<(), &'static str> {
        let what = match call {
            StoreCall::Upkeep => return self.plain_call(async { Ok(()) }).await,
            StoreCall::Claim => "a claim",
            StoreCall::Mark => "the mark",
            StoreCall::Schedule => "scheduling or cancelling",
            StoreCall::Append => "lining messages up",
            StoreCall::Begin => "beginning a transaction",
            StoreCall::LockSaga => "locking a saga",
            StoreCall::Commit => "the commit",
        };
        self.travel(when, what).await
    }
}

#[async_trait]
impl StoreTap for Link {
    async fn before(&self, call: StoreCall) -> Answer<()> {
        self.pass("before", call).await.map_err(BrokerError::unavailable)
    }

    async fn after(&self, call: StoreCall) -> Answer<()> {
        self.pass("after", call).await.map_err(BrokerError::unknown)
    }

    fn reader(self: Arc<Self>, _list: &str, lease: Duration) -> Arc<dyn Tap> {
        Reader::tap(&self, lease, false)
    }
}
