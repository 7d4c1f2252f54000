//! ruststream in memory, and on Redis, RabbitMQ and NATS through its crates for those.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use harness::{Handler, Payload, Result, Storage, System, Transport, async_trait, job, payload};
use ruststream::memory::MemoryBroker;
use ruststream::prelude::*;
use ruststream_fred::pipeline::RedisPipelineSteps;
use ruststream_fred::{RedisBroker, RedisStream, StreamStart};
use ruststream_lapin::{LapinBroker, LapinPublish, RabbitQuorumQueue};
use ruststream_nats::{JetStreamPublish, JetStreamSubject, NatsBroker};
use serde::{Deserialize, Serialize};
use tokio::sync::SetOnce;

/// It has no call for a bulk send, so this many single ones are kept in flight.
const BULK_IN_FLIGHT: usize = 1024;

/// Its memory broker drops a message that has no subscriber. So the worker there runs from the
/// outset, and this holds its handlers back while the backlog builds.
static STARTED: SetOnce<()> = SetOnce::const_new();

#[derive(Serialize, Deserialize, Outgoing)]
#[serde(transparent)]
struct Task {
    payload: Payload,
}

struct Count;

impl Handle<Task> for Count {
    async fn handle(&self, task: &Task, _: &(), _: &mut Context<'_>) -> Result<(), HandlerOutcome> {
        STARTED.wait().await;
        harness::handle(task.payload.id).await;
        Ok(())
    }
}

struct Peer<P, Connection> {
    publisher: P,
    _connection: Connection,
}

impl<P: Publisher, Connection> Peer<P, Connection> {
    async fn send(&self, id: u64) -> Result<()> {
        let task = Task { payload: payload(id) };
        Ok(self.publisher.message(&task).to(job().queue.as_str()).publish().await?)
    }
}

#[async_trait]
impl<P: Publisher, Connection: Send + Sync> System for Peer<P, Connection> {
    async fn send_each(&self, ids: Range<u64>) -> Result<()> {
        for id in ids {
            self.send(id).await?;
        }
        Ok(())
    }

    async fn send_all(&self, ids: Range<u64>) -> Result<()> {
        if job().transport == Transport::Memory {
            return self.send_each(ids).await;
        }
        stream::iter(ids).map(Ok).try_for_each_concurrent(BULK_IN_FLIGHT, |id| self.send(id)).await
    }

    async fn start(&self) -> Result<()> {
        STARTED.set(())?;
        match job().transport {
            Transport::Redis => start_on_redis().await,
            Transport::Amqp => start_on_rabbitmq().await,
            Transport::Nats => start_on_nats().await,
            _ => Ok(()),
        }
    }

    fn storage(&self) -> Storage {
        Storage::plain()
    }
}

fn tuned() -> bool {
    job().variant == "tuned"
}

fn workers() -> NonZeroUsize {
    let load = job().load;
    let fewer = tuned() && load.handler == Handler::Nothing;
    let workers = match job().transport {
        Transport::Memory if fewer => 1,
        Transport::Redis if fewer => 8,
        _ => load.concurrency,
    };
    NonZeroUsize::new(workers).expect("some workers")
}

fn redis() -> RedisBroker {
    let broker = RedisBroker::standalone(&job().url);
    if tuned() { broker.pool(1) } else { broker }
}

fn rabbitmq() -> LapinBroker {
    let broker = LapinBroker::new(&job().url);
    if tuned() { broker.prefetch(nonzero!(2000)) } else { broker }
}

fn nats() -> Result<NatsBroker> {
    let (user, password) = harness::nats::login(&job().url)?;
    let options = async_nats::ConnectOptions::with_user_and_password(user, password);
    Ok(NatsBroker::new(&job().url).with_options(options))
}

fn info() -> AppInfo {
    AppInfo::new("bench", "0")
}

async fn keep_running(app: impl App) -> Result<()> {
    std::mem::forget(app.start().await?);
    Ok(())
}

async fn start_on_redis() -> Result<()> {
    keep_running(RustStream::new(info()).with_broker(redis(), |broker| {
        let stream =
            RedisStream::new(&job().queue).group("workers").start_id(StreamStart::Beginning);
        let subscriber = subscriber(stream, Count).workers(workers());
        if tuned() {
            broker.include(subscriber.pipeline().build());
        } else {
            broker.include(subscriber.build());
        }
    }))
    .await
}

async fn start_on_rabbitmq() -> Result<()> {
    keep_running(RustStream::new(info()).with_broker(rabbitmq(), |broker| {
        let queue = RabbitQuorumQueue::new(&job().queue);
        broker.include(subscriber(queue, Count).workers(workers()).build());
    }))
    .await
}

async fn start_on_nats() -> Result<()> {
    keep_running(RustStream::new(info()).with_broker(nats()?, |broker| {
        let subject = JetStreamSubject::new(&job().queue, &job().queue).durable("workers");
        broker.include(subscriber(subject, Count).workers(workers()).build());
    }))
    .await
}

async fn connect() -> Result<Arc<dyn System>> {
    Ok(match job().transport {
        Transport::Memory => {
            let memory = MemoryBroker::new();
            let publisher = memory.publisher();
            keep_running(RustStream::new(info()).with_broker(memory, |broker| {
                broker.include(subscriber(job().queue.as_str(), Count).workers(workers()).build());
            }))
            .await?;
            Arc::new(Peer { publisher, _connection: () })
        }
        Transport::Redis => {
            let connection = redis().connect().await?;
            Arc::new(Peer { publisher: connection.publisher(), _connection: connection })
        }
        Transport::Amqp => {
            harness::amqp::Queue::declare().await?.close().await?;
            let connection = rabbitmq().connect().await?;
            let publisher = connection.publisher(LapinPublish::default().confirms());
            Arc::new(Peer { publisher, _connection: connection })
        }
        Transport::Nats => {
            harness::nats::declare(&harness::nats::connect(&job().url).await?).await?;
            let connection = nats()?.connect().await?;
            let publisher = connection.publisher(JetStreamPublish::default());
            Arc::new(Peer { publisher, _connection: connection })
        }
        Transport::Pgmq | Transport::Sqlite => anyhow::bail!("ruststream runs on no database"),
    })
}

fn main() -> Result<()> {
    harness::main(connect())
}
