//! Renewals of leases, which are kept in a small second file.
//!
//! A transaction can hold the main file's write lock for longer than a lease, so a renewal cannot
//! be written there. The main file has the time at which a lease would end without renewals.
//! Whoever finds that time passed asks here, and either learns a later one or revokes the lease.
//! Renewing and revoking are one statement each on the same row, so only one of them can win.

use std::collections::HashMap;
use std::time::Duration;

use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteJournalMode, SqliteSynchronous};
use tokio::runtime::Handle;

use super::{Target, is_busy, now, object, pool};

#[derive(Clone)]
pub(crate) struct Renewals {
    file: SqlitePool,
    runtime: Handle,
}

impl Renewals {
    pub(super) fn new(target: &Target) -> Self {
        let options = target.options().filename(target.beside("-leases")).create_if_missing(true);
        let options =
            options.journal_mode(SqliteJournalMode::Wal).synchronous(SqliteSynchronous::Normal);
        Self { file: pool(options, 1), runtime: Handle::current() }
    }

    /// Has each named lease last until its time, and gives those that had not been revoked.
    pub(crate) async fn renew(
        &self,
        leases: impl IntoIterator<Item = (String, i64)>,
    ) -> sqlx::Result<HashMap<String, i64>> {
        self.change(object(leases), false).await
    }

    /// Revokes each named lease unless a renewal of it still runs, and gives the ends of those.
    pub(crate) async fn revoke(
        &self,
        leases: impl IntoIterator<Item = String>,
    ) -> sqlx::Result<HashMap<String, i64>> {
        let now = now();
        self.change(object(leases.into_iter().map(|name| (name, now))), true).await
    }

    async fn change(&self, leases: String, revokes: bool) -> sqlx::Result<HashMap<String, i64>> {
        if leases == "{}" {
            return Ok(HashMap::new());
        }
        let file = self.file.clone();
        let changed = self.runtime.spawn(async move {
            loop {
                let query = sqlx::query_as::<_, (String, i64, bool)>(include_str!("renewals.sql"));
                match query.bind(&leases).bind(revokes).bind(now()).fetch_all(&file).await {
                    // SQLite does not wait by itself when two processes create the file at once.
                    Err(error) if is_busy(&error) => {}
                    changed => return changed,
                }
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        });
        let rows = changed.await.map_err(|_| sqlx::Error::WorkerCrashed)?.map_err(|error| {
            std::io::Error::other(format!("in the `-leases` file beside it, {error}"))
        })?;
        let live = rows.into_iter().filter(|(_, _, revoked)| !revoked);
        Ok(live.map(|(name, until, _)| (name, until)).collect())
    }
}
