//! Hand-batched loops on the bare client libraries, with no leases, middleware or tracing.

mod amqp;
mod coalesce;
mod entry;
mod ideal;
mod nats;
mod pgmq;
mod redis;

use std::ops::Range;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use harness::{Result, Storage, System, Transport, async_trait, chunks, job};

use coalesce::Coalescer;

const BULK_ENTRIES: u64 = 1000;
const BATCHES_IN_FLIGHT: usize = 2;

/// A broker that takes entries a batch at a time.
#[async_trait]
trait Broker: Send + Sync {
    async fn store(&self, entries: Vec<String>) -> Result<()>;
    async fn consume(&self) -> Result<()>;
}

struct Batched {
    broker: Arc<dyn Broker>,
    coalescer: Coalescer,
}

impl Batched {
    fn new(broker: impl Broker + 'static) -> Self {
        let broker: Arc<dyn Broker> = Arc::new(broker);
        Self { coalescer: Coalescer::new(&broker), broker }
    }
}

#[async_trait]
impl System for Batched {
    async fn send_each(&self, ids: Range<u64>) -> Result<()> {
        for id in ids {
            self.coalescer.send(id).await?;
        }
        Ok(())
    }

    async fn send_all(&self, ids: Range<u64>) -> Result<()> {
        let store = |ids| self.broker.store(entry::encode(ids).collect());
        stream::iter(chunks(ids, BULK_ENTRIES))
            .map(Ok)
            .try_for_each_concurrent(BATCHES_IN_FLIGHT, store)
            .await
    }

    async fn start(&self) -> Result<()> {
        self.broker.consume().await
    }

    fn storage(&self) -> Storage {
        Storage::plain()
    }

    fn messages_per_entry(&self) -> u64 {
        entry::capacity() as u64
    }
}

fn main() -> Result<()> {
    harness::main(async {
        let system: Arc<dyn System> = match job().transport {
            _ if job().variant == "ideal" => Arc::new(ideal::Ideal),
            Transport::Memory | Transport::Sqlite => anyhow::bail!("it has no bare client here"),
            Transport::Nats => Arc::new(nats::Nats::connect().await?),
            Transport::Redis => Arc::new(Batched::new(redis::Redis::connect().await?)),
            Transport::Amqp => Arc::new(amqp::Amqp::connect().await?),
            Transport::Pgmq => Arc::new(Batched::new(pgmq::Pgmq::connect().await?)),
        };
        Ok(system)
    })
}
