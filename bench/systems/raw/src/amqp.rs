//! A deep prefetch, and one `multiple` ack for each run of deliveries.

use std::ops::Range;

use futures_util::StreamExt;
use harness::amqp::Queue;
use harness::{Result, Storage, System, async_trait, job};
use lapin::options::BasicAckOptions;

use crate::entry;

const PREFETCH: u16 = 2048;
const ACK_RUN: usize = 256;

pub struct Amqp(Queue);

impl Amqp {
    pub async fn connect() -> Result<Self> {
        Ok(Self(Queue::declare().await?))
    }
}

#[async_trait]
impl System for Amqp {
    // Batching would wait for the slowest confirm; the client already shares its writes.
    async fn send_each(&self, ids: Range<u64>) -> Result<()> {
        for id in ids {
            self.0.publish(serde_json::to_vec(&harness::payload(id))?).await?;
        }
        Ok(())
    }

    async fn send_all(&self, ids: Range<u64>) -> Result<()> {
        self.0.publish_all(entry::encode(ids).map(String::into_bytes)).await
    }

    async fn start(&self) -> Result<()> {
        let channel = self.0.channel.clone();
        channel.basic_qos(PREFETCH, Default::default()).await?;
        let queue = job().queue.as_str().into();
        let consumer =
            channel.basic_consume(queue, "".into(), Default::default(), Default::default());
        let mut runs = consumer.await?.ready_chunks(ACK_RUN);
        harness::spawn(async move {
            while let Some(run) = runs.next().await {
                let mut last = 0;
                for delivery in run {
                    let delivery = delivery?;
                    entry::handle(&delivery.data).await?;
                    last = delivery.delivery_tag;
                }
                channel.basic_ack(last, BasicAckOptions { multiple: true }).await?;
            }
            Ok(())
        });
        Ok(())
    }

    fn storage(&self) -> Storage {
        Storage::Queues
    }

    fn messages_per_entry(&self) -> u64 {
        entry::capacity() as u64
    }
}
