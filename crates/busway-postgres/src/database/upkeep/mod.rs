//! What a database does every few seconds: it gives back connections, and vacuums busy tables.

use std::sync::{Arc, Weak};
use std::time::Duration;

use busway_core::transport::BrokerError;
use sqlx::AssertSqlSafe;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::connections::KEPT;
use super::lane::Profile;
use super::migrations::TABLES;
use super::{Database, Lane, Shared};

const PERIOD: Duration = Duration::from_secs(2);
/// While fewer connections than this are busy on average, autovacuum comes often enough.
const LIGHT_LOAD: f64 = 0.05;
const VACUUM_TIMEOUT: Duration = Duration::from_secs(600);

impl Database {
    pub(super) fn start_upkeep(&self) {
        self.0.upkeep.call_once(|| drop(tokio::spawn(keep_up(Arc::downgrade(&self.0)))));
    }

    async fn measure_room(&self) -> Result<(), BrokerError> {
        // Behind a pooler our connections are not the server's.
        let (room,) = match self.is_pooled() {
            true => (i64::MAX,),
            false => {
                let query = sqlx::query(include_str!("room.sql"));
                self.row(Lane::Admin, "count connections", query).await?
            }
        };
        let cause = BrokerError::unavailable(format_args!(
            "{} has too many connections to spare another; raise `max_connections` or the \
             CONNECTION LIMIT, or put a pooler in front",
            self.address()
        ));
        self.0.connections.note_room(room, cause);
        Ok(())
    }

    /// Names the table that most needs a vacuum, if one can do any good. `horizon` is the oldest
    /// transaction that anybody could still see at the last look.
    async fn find_bloat(&self, horizon: &mut Option<String>) -> Option<String> {
        let query = sqlx::query(include_str!("bloated.sql")).bind(TABLES);
        let found = timeout(PERIOD, self.row(Lane::Admin, "look for dead rows", query)).await;
        let (table, present): (Option<String>, _) = found.ok()?.ok()?;
        let has_moved = std::mem::replace(horizon, present).is_some_and(|h| Some(h) != *horizon);
        table.filter(|_| has_moved)
    }

    /// Autovacuum visits a database once a minute, in which a busy queue leaves gigabytes behind.
    async fn vacuum(self, table: String) {
        let Ok(mut loan) = self.lend(Profile::Admin).await else { return };
        let sql = format!("VACUUM (SKIP_LOCKED, TRUNCATE false) {table}");
        let vacuum = sqlx::raw_sql(AssertSqlSafe(sql)).execute(loan.connection());
        match timeout(VACUUM_TIMEOUT, vacuum).await {
            Ok(Ok(_)) => loan.keep(),
            Ok(Err(error)) => tracing::debug!(%error, table, "a table is left to autovacuum"),
            Err(_) => {}
        }
    }
}

async fn keep_up(shared: Weak<Shared>) {
    let (mut horizon, mut vacuuming) = (None, None::<AbortOnDropHandle<()>>);
    loop {
        sleep(PERIOD).await;
        let Some(database) = shared.upgrade().map(Database) else { return };
        let (connections, load) = database.0.connections.trim(PERIOD);
        if connections > KEPT {
            // If this fails, the last measure stands.
            let _ = timeout(PERIOD, database.measure_room()).await;
        }
        // A vacuum must not take the connection that leases are renewed on.
        let may_vacuum = load >= LIGHT_LOAD && database.0.connections.for_statements() > 1;
        if may_vacuum
            && vacuuming.as_ref().is_none_or(AbortOnDropHandle::is_finished)
            && let Some(table) = database.find_bloat(&mut horizon).await
        {
            vacuuming = Some(AbortOnDropHandle::new(tokio::spawn(database.vacuum(table))));
        }
    }
}
