//! Deletes expired records, and replies that nobody came for.

use std::sync::Arc;
use std::time::Duration;

use super::{Shared, Terms, micros, now};

const EVERY: Duration = Duration::from_secs(1);
const REPLY_LIFE: Duration = Duration::from_mins(5);

/// A read comes first, so that an idle process never takes the write lock. Errors are left for the
/// calls that somebody waits on to report.
pub(super) async fn run(shared: Arc<Shared>) {
    loop {
        tokio::time::sleep(EVERY).await;
        let times = (now(), now() - micros(REPLY_LIFE));
        let find = sqlx::query(include_str!("sweep_find.sql")).bind(times.0).bind(times.1);
        let mut has_more = shared.rows::<(bool,)>(find).await.is_ok_and(|found| found == [(true,)]);
        while has_more {
            let swept = shared.write(Terms::VOLATILE, times, |times, connection| {
                let sweep = sqlx::query(include_str!("sweep.sql")).bind(times.0).bind(times.1);
                Box::pin(sweep.execute(connection))
            });
            has_more = swept.await.is_ok_and(|swept| swept.rows_affected() > 0);
        }
    }
}
