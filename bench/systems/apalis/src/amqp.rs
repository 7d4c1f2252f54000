//! It sends without confirms or persistence, so the bare client fills its queue.

use std::future::poll_fn;
use std::ops::Range;
use std::pin::Pin;

use apalis::prelude::*;
use apalis_amqp::{AmqpBackend, Config};
use harness::amqp::Queue;
use harness::{Payload, Result, Storage, System, async_trait, job, payload};

pub struct Peer;

#[async_trait]
impl System for Peer {
    async fn send_each(&self, _ids: Range<u64>) -> Result<()> {
        anyhow::bail!("apalis-amqp has no confirms, so its sends do not compare")
    }

    async fn send_all(&self, ids: Range<u64>) -> Result<()> {
        let bodies: Result<Vec<_>, _> = ids.map(|id| serde_json::to_vec(&payload(id))).collect();
        let queue = Queue::declare().await?;
        queue.publish_all(bodies?.into_iter()).await?;
        queue.close().await
    }

    async fn start(&self) -> Result<()> {
        let mut config = Config::default().queue(job().queue.as_str()).quorum(true);
        if job().variant == "tuned" {
            config = config.prefetch_count(2000);
        }
        let mut backend = AmqpBackend::<Payload>::new_from_addr(&job().url)?.with_config(config);
        // Its worker panics unless the sending side has already opened the channel.
        poll_fn(|context| TaskSink::poll_ready(Pin::new(&mut backend), context)).await?;
        let worker = WorkerBuilder::new("bench")
            .backend(backend)
            .concurrency(job().load.concurrency)
            .build(crate::handle);
        harness::spawn(async { Ok(worker.run().await?) });
        Ok(())
    }

    fn storage(&self) -> Storage {
        Storage::Queues
    }
}
