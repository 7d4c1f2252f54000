//! Asks the broker itself what it holds, so that no system is taken at its word.

use anyhow::Result;
use redis::Script;
use redis::aio::MultiplexedConnection;
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};

use crate::amqp::Census;
use crate::{Storage, job};

pub(crate) enum Probe {
    Absent,
    Redis(MultiplexedConnection, Vec<String>),
    Amqp(Census),
    Postgres(PgConnection, String),
    Nats(Box<async_nats::jetstream::Context>, String),
    Sqlite(SqliteConnection, String),
}

impl Probe {
    pub(crate) async fn open(storage: Storage) -> Result<Self> {
        let url = job().probe_url.as_str();
        Ok(match storage {
            Storage::Process => Self::Absent,
            Storage::Streams(keys) => Self::Redis(crate::connect_redis(url).await?, keys),
            Storage::Queues => Self::Amqp(Census::connect(url).await?),
            Storage::Rows(sets) => {
                let counts = sets.iter().map(|rows| format!("(SELECT count(*) FROM {rows})"));
                let query = format!("SELECT {}", counts.collect::<Vec<_>>().join(" + "));
                Self::Postgres(PgConnection::connect(url).await?, query)
            }
            Storage::JetStream(stream) => Self::Nats(crate::nats::connect(url).await?.into(), stream),
            Storage::FileRows(rows) => {
                let query = format!("SELECT count(*) FROM {rows}");
                Self::Sqlite(SqliteConnection::connect(url).await?, query)
            }
        })
    }

    pub(crate) fn connections(&self) -> usize {
        usize::from(!matches!(self, Self::Absent | Self::Sqlite(..)))
    }

    /// Entries that are waiting, or delivered and not acknowledged.
    pub(crate) async fn unsettled(&mut self) -> Result<Option<u64>> {
        Ok(Some(match self {
            Self::Absent => return Ok(None),
            Self::Redis(connection, keys) => {
                let script = Script::new(include_str!("unsettled.lua"));
                script.key(&*keys).invoke_async(connection).await?
            }
            Self::Amqp(census) => {
                census.queues(&job().queue).await?.iter().map(|(_, messages)| messages).sum()
            }
            Self::Postgres(connection, query) => {
                let query = sqlx::query_scalar::<_, i64>(AssertSqlSafe(query.as_str()));
                query.fetch_one(connection).await?.try_into()?
            }
            Self::Nats(jetstream, stream) => {
                jetstream.get_stream(&*stream).await?.cached_info().state.messages
            }
            Self::Sqlite(connection, query) => {
                let query = sqlx::query_scalar::<_, i64>(AssertSqlSafe(query.as_str()));
                query.fetch_one(connection).await?.try_into()?
            }
        }))
    }

    /// Gives PostgreSQL the statistics that autovacuum would, but at the same moment in every run.
    pub(crate) async fn analyze(&mut self) -> Result<()> {
        if let Self::Postgres(connection, _) = self {
            sqlx::query("ANALYZE").execute(connection).await?;
        }
        Ok(())
    }
}
