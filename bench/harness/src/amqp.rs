//! RabbitMQ through the bare client.

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use lapin::options::QueueDeclareOptions;
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, Confirmation, Connection};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::job;

const PERSISTENT: u8 = 2;
const UNCONFIRMED: usize = 1024;

/// The job's quorum queue, on a channel with confirms.
pub struct Queue {
    pub channel: Channel,
    connection: Connection,
}

impl Queue {
    pub async fn declare() -> Result<Self> {
        let connection = Connection::connect(&job().url, Default::default()).await?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(Default::default()).await?;
        let mut arguments = FieldTable::default();
        arguments.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
        let durable = QueueDeclareOptions::durable();
        channel.queue_declare(job().queue.as_str().into(), durable, arguments).await?;
        Ok(Self { channel, connection })
    }

    pub async fn close(self) -> Result<()> {
        Ok(self.connection.close(200, "done".into()).await?)
    }

    pub async fn publish(&self, body: Vec<u8>) -> Result<()> {
        let properties = BasicProperties::default().with_delivery_mode(PERSISTENT);
        let queue = job().queue.as_str().into();
        let sent =
            self.channel.basic_publish("".into(), queue, Default::default(), &body, properties);
        ensure!(matches!(sent.await?.await?, Confirmation::Ack(None)), "a message was refused");
        Ok(())
    }

    /// Keeps publishing while confirms are outstanding.
    pub async fn publish_all(&self, bodies: impl Iterator<Item = Vec<u8>>) -> Result<()> {
        stream::iter(bodies)
            .map(Ok)
            .try_for_each_concurrent(UNCONFIRMED, |body| self.publish(body))
            .await
    }
}

/// A client of `census.erl`, which counts the unacknowledged messages that AMQP does not show.
pub struct Census(BufReader<TcpStream>);

impl Census {
    pub async fn connect(address: &str) -> Result<Self> {
        Ok(Self(BufReader::new(TcpStream::connect(address).await?)))
    }

    /// Each quorum queue whose name starts with `prefix`, and all the messages that it holds.
    pub async fn queues(&mut self, prefix: &str) -> Result<Vec<(String, u64)>> {
        self.0.write_all(format!("{prefix}\n").as_bytes()).await?;
        let mut line = String::new();
        ensure!(self.0.read_line(&mut line).await? > 0, "RabbitMQ could not count its queues");
        line.split_whitespace()
            .map(|pair| {
                let (name, messages) = pair.rsplit_once('=').context("a queue has no count")?;
                Ok((name.to_owned(), messages.parse()?))
            })
            .collect()
    }
}
