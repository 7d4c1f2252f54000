//! Creates the file and its tables, or checks that they are there.

use std::time::Duration;

use busway_core::transport::BrokerErrorKind::{Missing, Unavailable};
use busway_core::transport::{BrokerError, Finding, Setup};
use sqlx::{ConnectOptions, Executor};

use super::{Database, Terms, is_busy};

const VERSION: i64 = 1;

impl Database {
    /// Gives the name that the file was created under. A file that is ready is only read, so a
    /// process can start while another has a transaction open.
    pub(crate) async fn prepare(&self, setup: Setup) -> Result<String, BrokerError> {
        if setup == Setup::Verify || self.target.path.exists() {
            match self.verify().await {
                Err(error) if error.kind() == Missing && setup == Setup::Create => {}
                verified => return verified,
            }
        }
        while let Err(error) = self.create_file().await {
            if !is_busy(&error) {
                return Err(self.target.explain(&error));
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        self.write(Terms::DURABLE, self.id(), |name, connection| {
            let create = sqlx::query(include_str!("schema.sql")).bind(VERSION).bind(name);
            Box::pin(create.persistent(false).execute(connection))
        })
        .await?;
        self.verify().await
    }

    /// Tells this file from every other, its copies included.
    pub(crate) fn id(&self) -> String {
        format!("sqlite:{}", self.target.path.display())
    }

    async fn create_file(&self) -> sqlx::Result<()> {
        let mut connection = self.target.options().create_if_missing(true).connect().await?;
        connection.execute("PRAGMA journal_mode = wal").await.map(drop)
    }

    async fn verify(&self) -> Result<String, BrokerError> {
        let query = sqlx::query(
            "SELECT version, name, journal_mode = 'wal' FROM busway_meta, pragma_journal_mode",
        );
        let (kind, what) = match self.rows::<(i64, String, bool)>(query).await?.pop() {
            Some((VERSION, name, true)) => return Ok(name),
            Some((VERSION, _, false)) => (Missing, "needs `PRAGMA journal_mode = wal`".into()),
            Some((version, ..)) => {
                let newer = format!("has a newer schema, version {version}, than this Busway");
                (Unavailable, format!("{newer}, which knows version {VERSION}; upgrade Busway"))
            }
            None => (Missing, "lacks Busway's tables".into()),
        };
        Err(self.target.fault(kind, what))
    }

    pub(crate) async fn diagnose(&self) -> Result<Vec<Finding>, BrokerError> {
        let query = sqlx::query(
            "SELECT format('SQLite %s, with %,d bytes in `%s`, of which %,d are free for reuse',
                 sqlite_version(), page_count * page_size, ?, freelist_count * page_size)
             FROM pragma_page_count, pragma_page_size, pragma_freelist_count",
        );
        let facts = self.rows(query.bind(self.target.path.to_string_lossy())).await?;
        let risk = "with `synchronous=normal`, a power cut can lose the latest messages; \
                    remove it from the URL to keep them";
        let risk = (!self.target.survives_power_cuts).then(|| Finding::Risk(risk.into()));
        Ok(facts.into_iter().map(|(fact,)| Finding::Fact(fact)).chain(risk).collect())
    }
}
