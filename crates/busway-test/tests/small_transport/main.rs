//! The transport of the book's "Writing a transport", which uses only what `busway` makes public.

mod broker;
mod database;
mod receiver;

use std::sync::Arc;
use std::time::Duration;

use busway::store::Store;
use busway::transport::Transport;
use busway::{BoxError, Envelope, Headers, MemoryStore, async_trait, header};
use busway_test::conformance::{Fixture, TransportFixture, transport_suite};

use crate::broker::TableTransport;

// ANCHOR: fixture
struct Table {
    store: MemoryStore,
    transport: TableTransport,
}

#[async_trait]
impl Fixture for Table {
    async fn create() -> Result<Self, BoxError> {
        Ok(Self { store: MemoryStore::new(), transport: TableTransport::new() })
    }

    async fn destroy(&self) -> Result<(), BoxError> {
        Ok(())
    }

    fn follows_tokio_time() -> bool {
        true
    }
}

#[async_trait]
impl TransportFixture for Table {
    async fn connect(&self) -> Result<Arc<dyn Transport>, BoxError> {
        Ok(Arc::new(self.transport.clone()))
    }

    async fn send_raw(&self, queue: &str, kind: Option<&str>, body: &[u8]) -> Result<(), BoxError> {
        let headers = Headers::from_iter(kind.map(|kind| (header::TYPE, kind)));
        let envelope = Envelope { headers, body: body.to_vec().into() };
        self.transport.database.write(|tables| tables.insert(queue, Duration::ZERO, envelope));
        Ok(())
    }

    async fn count_queues(&self) -> Result<usize, BoxError> {
        Ok(self.transport.database.read().queues.len())
    }

    async fn separate_store(&self) -> Result<Option<Arc<dyn Store>>, BoxError> {
        Ok(Some(Arc::new(self.store.clone())))
    }
}
// ANCHOR_END: fixture

// ANCHOR: suite
transport_suite!(Table { leases_run_out: true, holds_any_bytes: true });
// ANCHOR_END: suite
