use std::sync::Arc;

use busway::store::Store;
use busway::transport::{Admin, Destination, Due, Outgoing, Transport};
use busway::{BoxError, Clock, Envelope, MemoryTransport, async_trait, header};
use busway_test::conformance::{
    Fixture, StoreFixture, TransportFixture, flow_suite, packed_suite, patterns_suite, store_suite,
    stored_bus_suite, tracking_suite, transport_suite,
};

transport_suite!(Memory { leases_run_out: true, holds_any_bytes: true });
patterns_suite!(Memory);
flow_suite!(Memory);
tracking_suite!(Memory);
packed_suite!(Memory);
store_suite!(Memory { transactions: true });
stored_bus_suite!(Memory);

pub(crate) struct Memory(MemoryTransport);

#[async_trait]
impl Fixture for Memory {
    async fn create() -> Result<Self, BoxError> {
        Ok(Self(MemoryTransport::new()))
    }

    async fn destroy(&self) -> Result<(), BoxError> {
        Ok(())
    }

    fn follows_tokio_time() -> bool {
        true
    }
}

#[async_trait]
impl TransportFixture for Memory {
    async fn connect(&self) -> Result<Arc<dyn Transport>, BoxError> {
        Ok(Arc::new(self.0.clone()))
    }

    async fn send_raw(&self, queue: &str, kind: Option<&str>, body: &[u8]) -> Result<(), BoxError> {
        let headers = kind.map(|kind| (header::TYPE, kind)).into_iter().collect();
        let envelope = Envelope { headers, body: body.to_vec().into() };
        let destination = Destination::Queue(queue.into());
        self.0.send(&[Outgoing::new(destination, Due::Now, envelope)], None).await.remove(0)?;
        Ok(())
    }

    async fn count_queues(&self) -> Result<usize, BoxError> {
        Ok(self.0.queues().await?.len())
    }
}

#[async_trait]
impl StoreFixture for Memory {
    async fn connect_store(&self) -> Result<Arc<dyn Store>, BoxError> {
        Ok(self.0.store().ok_or("the memory transport has no store")?)
    }

    fn clock(&self) -> Clock {
        self.0.capabilities().clock
    }
}
