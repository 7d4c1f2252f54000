//! The brokers that scripts/bench started, which are wiped between runs.
//!
//! Their addresses come under names of the benchmark's own, so that it cannot wipe a broker that
//! happens to be in the environment.

use std::path::PathBuf;

use anyhow::{Context, Result};
use futures_util::TryStreamExt;
use harness::amqp::Census;
use harness::{Transport, connect_redis, nats};
use sqlx::{Connection, PgConnection};
use url::Url;

/// What the name of every queue starts with.
pub const QUEUE_PREFIX: &str = "bench";

const REDIS_DEFAULT_SNAPSHOTS: &str = "3600 1 300 100 60 10000";

pub fn name(transport: Transport) -> Option<&'static str> {
    match transport {
        Transport::Memory | Transport::Sqlite => None,
        Transport::Nats => Some("nats"),
        Transport::Redis => Some("redis"),
        Transport::Amqp => Some("rabbitmq"),
        Transport::Pgmq => Some("postgres"),
    }
}

pub fn url(transport: Transport) -> Result<String> {
    match transport {
        Transport::Memory => Ok("memory:".into()),
        Transport::Redis => variable("BENCH_REDIS_URL"),
        Transport::Amqp => variable("BENCH_AMQP_URL"),
        Transport::Pgmq => database_url("bench"),
        Transport::Nats => variable("BENCH_NATS_URL"),
        Transport::Sqlite => Ok(format!("sqlite://{}/bench.db", sqlite_folder()?.display())),
    }
}

pub fn probe_url(transport: Transport) -> Result<String> {
    if transport == Transport::Amqp { variable("BENCH_AMQP_CENSUS") } else { url(transport) }
}

/// Readies a broker for the first run, and describes it.
pub async fn set_up(transport: Transport) -> Result<Option<String>> {
    Ok(Some(match transport {
        Transport::Memory => return Ok(None),
        Transport::Redis => {
            let mut redis = connect_redis(&url(transport)?).await?;
            let persistence = ("SET", "appendonly", "no", "save", REDIS_DEFAULT_SNAPSHOTS);
            redis::cmd("CONFIG").arg(persistence).exec_async(&mut redis).await?;
            let info: redis::InfoDict = redis::cmd("INFO").query_async(&mut redis).await?;
            let version: String = info.get("redis_version").context("Redis gave no version")?;
            format!("Redis {version}: its default persistence (snapshots, no append-only file)")
        }
        Transport::Amqp => {
            let version = variable("BENCH_AMQP_VERSION")?;
            format!("RabbitMQ {version}: quorum queues, persistent messages, confirms")
        }
        Transport::Pgmq => {
            let mut postgres = administer().await?;
            for sql in ["DROP DATABASE IF EXISTS bench_template", "CREATE DATABASE bench_template"]
            {
                sqlx::raw_sql(sql).execute(&mut postgres).await?;
            }
            let template = pgmq::PGMQueueExt::new(database_url("bench_template")?, 1).await?;
            template.install_sql_from_embedded().await?;
            template.connection.close().await;
            let version: String =
                sqlx::query_scalar("SHOW server_version").fetch_one(&mut postgres).await?;
            format!("PostgreSQL {version}: fsync on, a backlog is analyzed before its drain")
        }
        Transport::Nats => {
            let version = nats::connect(&url(transport)?).await?.client().server_info().version;
            format!("NATS {version}: work queues on disk, every publish acknowledged")
        }
        Transport::Sqlite => "SQLite: a send waits for the disk, and a drain does not".into(),
    }))
}

/// Removes whatever the last run left.
pub async fn wipe(transport: Transport) -> Result<()> {
    match transport {
        Transport::Memory => {}
        Transport::Redis => {
            redis::cmd("FLUSHALL").exec_async(&mut connect_redis(&url(transport)?).await?).await?;
        }
        Transport::Amqp => wipe_rabbitmq().await?,
        Transport::Nats => {
            let jetstream = nats::connect(&url(transport)?).await?;
            for stream in jetstream.stream_names().try_collect::<Vec<_>>().await? {
                jetstream.delete_stream(stream).await?;
            }
        }
        Transport::Sqlite => {
            let folder = sqlite_folder()?;
            if folder.exists() {
                std::fs::remove_dir_all(&folder)?;
            }
            std::fs::create_dir(folder)?;
        }
        Transport::Pgmq => {
            let mut postgres = administer().await?;
            for statement in [
                "DROP DATABASE IF EXISTS bench WITH (FORCE)",
                "CREATE DATABASE bench TEMPLATE bench_template",
            ] {
                sqlx::raw_sql(statement).execute(&mut postgres).await?;
            }
        }
    }
    Ok(())
}

// The queues that hold Busway's delays are shared and slow to declare, so they are only emptied.
async fn wipe_rabbitmq() -> Result<()> {
    let connection = lapin::Connection::connect(&url(Transport::Amqp)?, Default::default()).await?;
    let channel = connection.create_channel().await?;
    let mut census = Census::connect(&probe_url(Transport::Amqp)?).await?;
    for (queue, messages) in census.queues("").await? {
        if queue.contains(QUEUE_PREFIX) {
            channel.queue_delete(queue.into(), Default::default()).await?;
        } else if messages > 0 {
            channel.queue_purge(queue.into(), Default::default()).await?;
        }
    }
    Ok(connection.close(200, "done".into()).await?)
}

// Not the temporary folder, which may be in memory.
fn sqlite_folder() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("sqlite-files"))
}

async fn administer() -> Result<PgConnection> {
    Ok(PgConnection::connect(&variable("BENCH_DATABASE_URL")?).await?)
}

fn database_url(database: &str) -> Result<String> {
    let mut url = Url::parse(&variable("BENCH_DATABASE_URL")?)?;
    url.set_path(database);
    Ok(url.into())
}

fn variable(name: &str) -> Result<String> {
    std::env::var(name).with_context(|| format!("{name} is not set; run scripts/bench"))
}
