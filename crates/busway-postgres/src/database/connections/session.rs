use std::time::Duration;

use busway_core::transport::BrokerError;
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};
use tokio::time::error::Elapsed;
use tokio::time::timeout;

use crate::database::lane::Profile;
use crate::database::target::Target;
use crate::database::{Query, error};

const PING_TIMEOUT: Duration = Duration::from_secs(2);

/// One connection, to the server itself or to a pooler such as PgBouncer.
pub(in crate::database) struct Session {
    pub(super) connection: PgConnection,
    pub(super) profile: Profile,
    is_pooled: bool,
    /// Whether any table of ours had a policy for row-level security when this was opened.
    has_policies: bool,
}

/// Why there is no new connection.
pub(in crate::database) struct Unopened {
    pub(in crate::database) error: BrokerError,
    /// Whether the server is up, but has no connection left.
    pub(in crate::database) is_full: bool,
}

impl Session {
    pub(in crate::database) async fn open(target: &Target) -> Result<Self, Unopened> {
        let opening = async {
            let mut connection =
                PgConnection::connect_with(&target.approach().await?.options).await?;
            let (is_pooled, has_policies) = describe(&mut connection).await?;
            Ok(Self { connection, profile: Profile::Handlers, is_pooled, has_policies })
        };
        Unopened::explain(target, timeout(target.connect_timeout, opening).await)
    }

    pub(in crate::database) fn is_pooled(&self) -> bool {
        self.is_pooled
    }

    /// Takes on the settings of `profile`, and so also shows that the connection works.
    pub(super) async fn change_to(&mut self, profile: Profile) -> sqlx::Result<()> {
        let previous = std::mem::replace(&mut self.profile, profile);
        if self.is_pooled || previous == profile {
            return self.connection.ping().await;
        }
        let mut script = match previous {
            // A handler may have changed the role, or cached plans under its own settings.
            Profile::Handlers => "RESET ALL; RESET ROLE; DISCARD PLANS",
            _ => "RESET ALL",
        }
        .to_owned();
        if profile != Profile::Handlers {
            script += "; SET default_transaction_isolation = 'read committed'; \
                       SET busway.may_commit = on";
            script += &self.settings("SET");
        }
        sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut self.connection).await.map(drop)
    }

    pub(in crate::database) async fn run(&mut self, query: Query) -> sqlx::Result<Vec<PgRow>> {
        if !self.is_pooled {
            return query.fetch_all(&mut self.connection).await;
        }
        // Behind a pooler nothing outlives a transaction, so each has to bring its settings.
        let begin = format!("BEGIN ISOLATION LEVEL READ COMMITTED{}", self.settings("SET LOCAL"));
        sqlx::raw_sql(AssertSqlSafe(begin)).execute(&mut self.connection).await?;
        let rows = query.persistent(false).fetch_all(&mut self.connection).await?;
        sqlx::raw_sql("COMMIT").execute(&mut self.connection).await?;
        Ok(rows)
    }

    fn settings(&self, set: &str) -> String {
        // Row-level security with no policy hides every row in silence. This makes it an error.
        let loud = (!self.has_policies).then_some("row_security = off");
        self.profile.settings().chain(loud).flat_map(|setting| ["; ", set, " ", setting]).collect()
    }
}

impl Unopened {
    pub(in crate::database) fn explain<T>(
        target: &Target,
        outcome: Result<sqlx::Result<T>, Elapsed>,
    ) -> Result<T, Self> {
        let (cause, is_full) = match outcome {
            Ok(Ok(opened)) => return Ok(opened),
            Ok(Err(cause)) => (error::text(&cause), error::is_server_full(&cause)),
            Err(_) => (format!("no answer in {:?}", target.connect_timeout), false),
        };
        let advice = if is_full { "; raise that limit, or put a pooler in front" } else { "" };
        let message = format!("cannot connect to {}: {cause}{advice}", target.address());
        Err(Self { error: BrokerError::unavailable(message), is_full })
    }
}

impl From<Unopened> for BrokerError {
    fn from(unopened: Unopened) -> Self {
        unopened.error
    }
}

/// Whether a short exchange succeeds in time.
pub(super) async fn in_time(exchange: impl Future<Output = sqlx::Result<()>>) -> bool {
    matches!(timeout(PING_TIMEOUT, exchange).await, Ok(Ok(())))
}

pub(in crate::database) async fn answers(connection: &mut PgConnection) -> bool {
    in_time(connection.ping()).await
}

pub(in crate::database) async fn is_pooled(connection: &mut PgConnection) -> sqlx::Result<bool> {
    Ok(describe(connection).await?.0)
}

async fn describe(connection: &mut PgConnection) -> sqlx::Result<(bool, bool)> {
    let row = sqlx::raw_sql(include_str!("session.sql")).fetch_one(connection).await?;
    Ok((row.try_get("is_pooled")?, row.try_get("has_policies")?))
}
