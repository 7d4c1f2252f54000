use std::fmt::Write;
use std::sync::atomic::Ordering;
use std::time::Duration;

use busway_core::transport::BrokerError;
use sqlx::postgres::{PgConnectOptions, PgRow};
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};
use tokio::time::timeout;

use super::{Database, Lane, Query, error};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PING_TIMEOUT: Duration = Duration::from_secs(2);

/// One connection, to the server itself or to a pooler such as PgBouncer.
pub(super) struct Session {
    connection: PgConnection,
    /// Behind a pooler nothing outlives a transaction, so this opens one with the lane's settings.
    begin: Option<String>,
}

impl Session {
    pub(super) async fn open(database: &Database, lane: Lane) -> Result<Self, BrokerError> {
        let cause = match timeout(CONNECT_TIMEOUT, Self::set_up(&database.options(), lane)).await {
            Ok(Ok(session)) => {
                database.0.pooled.store(session.begin.is_some(), Ordering::Relaxed);
                return Ok(session);
            }
            Ok(Err(cause)) => error::text(&cause),
            Err(_) => format!("no answer in {CONNECT_TIMEOUT:?}"),
        };
        let address = database.address();
        Err(BrokerError::unavailable(format_args!("cannot connect to {address}: {cause}")))
    }

    async fn set_up(options: &PgConnectOptions, lane: Lane) -> sqlx::Result<Self> {
        let mut connection = PgConnection::connect_with(options).await?;
        if is_pooled(&mut connection).await? {
            let begin = script("BEGIN ISOLATION LEVEL READ COMMITTED", "SET LOCAL", lane);
            return Ok(Self { connection, begin: Some(begin) });
        }
        let first = "SET default_transaction_isolation = 'read committed'; \
                     SET busway.may_commit = on";
        sqlx::raw_sql(AssertSqlSafe(script(first, "SET", lane))).execute(&mut connection).await?;
        Ok(Self { connection, begin: None })
    }

    pub(super) async fn run(&mut self, query: Query) -> sqlx::Result<Vec<PgRow>> {
        let Some(begin) = &self.begin else {
            return query.fetch_all(&mut self.connection).await;
        };
        sqlx::raw_sql(AssertSqlSafe(begin.as_str())).execute(&mut self.connection).await?;
        let rows = query.persistent(false).fetch_all(&mut self.connection).await?;
        sqlx::raw_sql("COMMIT").execute(&mut self.connection).await?;
        Ok(rows)
    }

    pub(super) async fn answers(&mut self) -> bool {
        answers(&mut self.connection).await
    }
}

pub(super) async fn answers(connection: &mut PgConnection) -> bool {
    matches!(timeout(PING_TIMEOUT, connection.ping()).await, Ok(Ok(())))
}

pub(super) async fn is_pooled(connection: &mut PgConnection) -> sqlx::Result<bool> {
    sqlx::raw_sql(include_str!("is_pooled.sql")).fetch_one(connection).await?.try_get(0)
}

fn script(first: &str, set: &str, lane: Lane) -> String {
    lane.settings().fold(first.to_owned(), |mut script, setting| {
        // Writing to a `String` cannot fail.
        let _ = write!(script, "; {set} {setting}");
        script
    })
}
