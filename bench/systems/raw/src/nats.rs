//! Publishes that each wait for the stream, and a pull consumer that acknowledges each message.

use std::ops::Range;

use async_nats::jetstream::Context;
use async_nats::jetstream::consumer::pull::Config;
use futures_util::{StreamExt, TryStreamExt, stream};
use harness::{Result, Storage, System, async_trait, job, nats, payload};

use crate::entry;

const BULK_IN_FLIGHT: usize = 1024;
const PULL_MESSAGES: usize = 1024;

pub struct Nats(Context);

impl Nats {
    pub async fn connect() -> Result<Self> {
        let jetstream = nats::connect(&job().url).await?;
        nats::declare(&jetstream).await?;
        Ok(Self(jetstream))
    }

    async fn send(&self, id: u64) -> Result<()> {
        let body = serde_json::to_vec(&payload(id))?;
        self.0.publish(job().queue.as_str(), body.into()).await?.await?;
        Ok(())
    }
}

#[async_trait]
impl System for Nats {
    async fn send_each(&self, ids: Range<u64>) -> Result<()> {
        for id in ids {
            self.send(id).await?;
        }
        Ok(())
    }

    async fn send_all(&self, ids: Range<u64>) -> Result<()> {
        stream::iter(ids).map(Ok).try_for_each_concurrent(BULK_IN_FLIGHT, |id| self.send(id)).await
    }

    async fn start(&self) -> Result<()> {
        let name = Some("workers".to_owned());
        let config = Config { durable_name: name, max_ack_pending: -1, ..Config::default() };
        let consumer = self.0.create_consumer_on_stream(config, &job().queue).await?;
        let mut messages = consumer.stream().max_messages_per_batch(PULL_MESSAGES).messages().await?;
        harness::spawn(async move {
            while let Some(message) = messages.try_next().await? {
                entry::handle(&message.payload).await?;
                message.ack().await.map_err(anyhow::Error::from_boxed)?;
            }
            Ok(())
        });
        Ok(())
    }

    fn storage(&self) -> Storage {
        Storage::plain()
    }
}
