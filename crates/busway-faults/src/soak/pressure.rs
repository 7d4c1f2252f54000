//! The ways in which a server of the soak's own runs short of something.

use anyhow::{Result, bail};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::havoc::WORKERS;
use crate::script::MAIN;
use crate::{Broker, JetStream, Server};

/// Three for each worker, the sender and the auditor, and the soak's own two. Each bus would gladly
/// open a dozen.
const CONNECTIONS: usize = 3 * (WORKERS + 2) + 2;

/// A shortage, which lasts until it is lifted.
pub(super) enum Pressure<'a> {
    /// Redis has no memory left, as if a neighbour had taken it all.
    Memory(&'a Server),
    /// The busiest queue of RabbitMQ refuses what comes while it has a short backlog.
    Length(&'a Server),
    /// PostgreSQL has few connections. This one is kept for lifting the limit.
    Connections(PgConnection),
}

impl<'a> Pressure<'a> {
    pub(super) async fn put_on(server: &'a Server) -> Result<Self> {
        match server.broker() {
            Broker::Redis => set_maxmemory(server, 1).await.map(|()| Self::Memory(server)),
            Broker::RabbitMq => set_max_length(server, 100).await.map(|()| Self::Length(server)),
            Broker::Nats => bail!("NATS is limited from the start"),
            Broker::Pgmq => {
                let mut own = PgConnection::connect(server.url()).await?;
                limit_connections(&mut own, CONNECTIONS.cast_signed()).await?;
                // The limit binds only new connections, so the buses have to compete for theirs.
                sqlx::raw_sql(include_str!("disconnect.sql")).execute(&mut own).await?;
                Ok(Self::Connections(own))
            }
        }
    }

    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Memory(_) | Self::Length(_) => "brokers filled",
            Self::Connections(_) => "connections limited",
        }
    }

    pub(super) async fn lift(self) -> Result<()> {
        match self {
            Self::Memory(server) => set_maxmemory(server, 0).await,
            // If the limit were removed, RabbitMQ 3 would not tell what waits for a full queue.
            Self::Length(server) => set_max_length(server, 8_000_000).await,
            Self::Connections(mut own) => limit_connections(&mut own, -1).await,
        }
    }
}

/// Keeps PostgreSQL from cleaning up any row, as a long report does, until the result is dropped.
pub(super) async fn hold_snapshot(server: &Server) -> Result<PgConnection> {
    let mut report = PgConnection::connect(server.url()).await?;
    sqlx::raw_sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1").execute(&mut report).await?;
    Ok(report)
}

async fn set_maxmemory(server: &Server, bytes: u64) -> Result<()> {
    let client = redis::Client::open(server.url())?;
    let set = move || {
        redis::cmd("CONFIG")
            .arg(&["SET", "maxmemory"])
            .arg(bytes)
            .exec(&mut client.get_connection()?)
    };
    Ok(tokio::task::spawn_blocking(set).await??)
}

async fn set_max_length(server: &Server, length: u32) -> Result<()> {
    let queue = format!("^{MAIN}$");
    let limit = format!(r#"{{"max-length":{length},"overflow":"reject-publish"}}"#);
    server.rabbitmqctl(&["set_policy", "--apply-to=queues", "soak", &queue, &limit]).await
}

/// Makes the busiest stream refuse what comes while it has a backlog. The stream must be empty,
/// since NATS drops whatever is over a new limit.
pub(super) async fn limit_stream(server: &Server) -> Result<()> {
    let stream = format!("busway_queue_{MAIN}");
    JetStream::at(server.url()).await?.limit(&stream, "max_msgs", 500).await
}

async fn limit_connections(own: &mut PgConnection, limit: isize) -> Result<()> {
    let sql = format!("ALTER DATABASE busway CONNECTION LIMIT {limit}");
    Ok(sqlx::raw_sql(AssertSqlSafe(sql)).execute(own).await.map(drop)?)
}
