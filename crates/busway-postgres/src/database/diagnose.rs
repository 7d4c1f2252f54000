use busway_core::transport::{BrokerError, Finding};

use super::{Database, Lane};

impl Database {
    /// The server's version, and those of its settings that can lose messages.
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
        ];
        Ok(findings.into_iter().flatten().chain(self.table_risks().await?).collect())
    }
}
