use busway_core::transport::{BrokerError, Finding};

use super::{Database, Lane};

impl Database {
    /// The server's version, those of its settings that can lose messages, and what holds back
    /// its vacuum.
    pub async fn diagnose(&self) -> Result<Vec<Finding>, BrokerError> {
        let query = sqlx::query(
            "SELECT current_setting('server_version'), current_setting('fsync') = 'off', \
             current_setting('synchronous_commit') = 'off'",
        );
        let (version, no_fsync, no_wait): (String, bool, bool) =
            self.row(Lane::Admin, "read the server's settings", query).await?;

        let risk = |setting| {
            Finding::Risk(format!(
                "`{setting}` is off at {}, so a crash can lose accepted messages; turn it on",
                self.address()
            ))
        };
        let pooled = "a connection pooler is in the way, so workers poll instead of listening";
        let findings = [
            Some(Finding::Fact(format!("PostgreSQL {version}"))),
            self.is_pooled().then(|| Finding::Fact(pooled.to_owned())),
            no_fsync.then(|| risk("fsync")),
            no_wait.then(|| risk("synchronous_commit")),
            self.horizon().await,
        ];
        Ok(findings.into_iter().flatten().chain(self.table_risks().await?).collect())
    }

    /// Reports what holds back vacuum. It ignores errors, since a host may hide these views.
    async fn horizon(&self) -> Option<Finding> {
        let query = sqlx::query(include_str!("horizon.sql"));
        let (holder, remedy, is_old): (String, String, bool) =
            self.rows(Lane::Admin, "look for old snapshots", query).await.ok()?.pop()?;
        let text = format!(
            "vacuum at {} is held back by {holder}, so the queues' tables keep growing; {remedy}",
            self.address()
        );
        Some(if is_old { Finding::Risk(text) } else { Finding::Fact(text) })
    }
}
