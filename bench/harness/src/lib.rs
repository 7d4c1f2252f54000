//! What every system under test shares: the message, the handler, the runtime and the clock.
//!
//! A system's program implements [`System`] and calls [`main`]. The runner starts it once for
//! each [`Job`], and reads its [`Figures`] from standard output.

pub mod amqp;
mod drive;
mod job;
mod meter;
pub mod nats;
mod probe;
pub mod sqlite;
mod work;

use std::ops::Range;
use std::sync::Arc;

use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{AsyncConnectionConfig, IntoConnectionInfo};

pub use anyhow::Result;
pub use async_trait::async_trait;
pub use job::{Drive, Handler, JOB_VARIABLE, Job, Load, Transport, job};
pub use meter::{Figures, figure};
pub use work::{Payload, count, handle, payload, work};

/// A message bus, or a bare client, that is connected and has its queue.
#[async_trait]
pub trait System: Send + Sync {
    /// Sends one message at a time, waiting until the broker has each.
    async fn send_each(&self, ids: Range<u64>) -> Result<()>;

    /// Sends the messages in the fastest way that waits until the broker has them all.
    async fn send_all(&self, ids: Range<u64>) -> Result<()>;

    /// Starts a worker, which calls [`handle`] until the process ends.
    async fn start(&self) -> Result<()>;

    /// Where the broker keeps the messages.
    fn storage(&self) -> Storage;

    /// Puts in the broker whatever must be there besides the messages that are counted.
    async fn prepare(&self) -> Result<()> {
        Ok(())
    }

    /// How many messages are unsettled in [`Storage::Process`], if the system can tell.
    async fn unsettled(&self) -> Result<Option<u64>> {
        Ok(None)
    }

    /// How many handlers run for each message. They count distinct ids, and rates count them all.
    fn handlers_per_message(&self) -> u64 {
        1
    }

    /// How many messages at most share an entry in the broker.
    fn messages_per_entry(&self) -> u64 {
        1
    }

    /// Adds figures of its own, once the clock has stopped.
    fn amend(&self, _figures: &mut Figures) {}
}

/// Where to look for messages that are not settled.
pub enum Storage {
    /// Inside the system itself.
    Process,
    /// Redis streams.
    Streams(Vec<String>),
    /// The RabbitMQ quorum queues whose names start with the job's queue.
    Queues,
    /// PostgreSQL rows, each set given as what follows `FROM`.
    Rows(Vec<String>),
    /// A JetStream work queue.
    JetStream(String),
    /// SQLite rows, given as what follows `FROM`.
    FileRows(String),
}

impl Storage {
    /// Where the job's queue is, for a system that gives the broker that name unchanged.
    pub fn plain() -> Self {
        let queue = &job().queue;
        match job().transport {
            Transport::Memory => Self::Process,
            Transport::Redis => Self::Streams(vec![queue.clone()]),
            Transport::Amqp => Self::Queues,
            Transport::Pgmq => Self::Rows(vec![format!("pgmq.q_{queue}")]),
            Transport::Nats => Self::JetStream(queue.clone()),
            Transport::Sqlite => Self::FileRows(queue.clone()),
        }
    }
}

/// Runs the process's job on Tokio's default runtime, prints the figures and exits.
pub fn main(connect: impl Future<Output = Result<Arc<dyn System>>>) -> Result<()> {
    // A panic in a background task would otherwise show only as a stall.
    std::panic::set_hook(Box::new(|panic| fail(anyhow::anyhow!("{panic}"))));
    tokio::runtime::Runtime::new()?.block_on(async {
        let figures = async {
            let system = connect.await?;
            // Spawned, so that no system's work runs on a third thread.
            tokio::spawn(drive::run(system)).await?
        };
        match figures.await {
            Ok(figures) => println!("{}", serde_json::to_string(&figures)?),
            Err(error) => fail(error),
        }
        std::process::exit(0)
    })
}

/// Runs a worker's loop in the background. If it fails, so does the run.
pub fn spawn(task: impl Future<Output = Result<()>> + Send + 'static) {
    tokio::spawn(async { task.await.unwrap_or_else(|error| fail(error)) });
}

/// Splits `ids` into consecutive runs of at most `size`.
pub fn chunks(ids: Range<u64>, size: u64) -> impl Iterator<Item = Range<u64>> {
    let end = ids.end;
    ids.step_by(size as usize).map(move |start| start..end.min(start + size))
}

/// A connection that sends at once, and waits for a reply however long it takes.
pub async fn connect_redis(url: &str) -> Result<MultiplexedConnection> {
    let tcp = TcpSettings::default().set_nodelay(true);
    let client = redis::Client::open(url.into_connection_info()?.set_tcp_settings(tcp))?;
    let config = AsyncConnectionConfig::new().set_response_timeout(None);
    Ok(client.get_multiplexed_async_connection_with_config(&config).await?)
}

fn fail(error: anyhow::Error) -> ! {
    eprintln!("{error:#}");
    std::process::exit(1)
}
