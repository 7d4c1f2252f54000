//! Takes messages from a queue. The caller has the write lock.

use std::sync::Arc;
use std::time::Duration;

use busway_core::transport::{Access, FETCH_BYTES};
use sqlx::SqliteConnection;
use sqlx::sqlite::SqliteRow;

use super::envelope::lease;
use crate::database::{Renewals, array, limit, micros, now};

pub(super) struct Fetch {
    pub(super) queue: Arc<str>,
    pub(super) access: Access,
    pub(super) lease: Duration,
    pub(super) max: usize,
    pub(super) renewals: Renewals,
}

impl Fetch {
    /// It gives rows, so that they are decoded after the lock is released.
    pub(super) async fn run(
        &self,
        connection: &mut SqliteConnection,
    ) -> sqlx::Result<Vec<SqliteRow>> {
        let (mut lapsed, mut sizes) = self.survey(connection).await?;
        while !lapsed.is_empty() {
            self.reclaim(connection, lapsed).await?;
            (lapsed, sizes) = self.survey(connection).await?;
        }
        let before = sizes.iter().scan(0, |sum, size| Some(std::mem::replace(sum, *sum + size)));
        let count = before.take_while(|bytes| *bytes < FETCH_BYTES).count();
        if count == 0 {
            return Ok(Vec::new());
        }
        let take = match self.access {
            Access::Shared => concat!(include_str!("first.sql"), include_str!("hold.sql")),
            // Its messages stay ready, so every fetch begins with the oldest unsettled one.
            Access::Exclusive => include_str!("first.sql"),
            Access::Inbox => concat!(include_str!("first.sql"), include_str!("consume.sql")),
        };
        let take = sqlx::query(take).bind(&*self.queue).bind(limit(count));
        let take = take.bind(self.access == Access::Shared).bind(now() + micros(self.lease));
        take.fetch_all(connection).await
    }

    /// Gives the deliveries whose leases may have ended, and the sizes of the first ready messages.
    async fn survey(
        &self,
        connection: &mut SqliteConnection,
    ) -> sqlx::Result<(Vec<(i64, i64)>, Vec<usize>)> {
        let ended_by = if self.access == Access::Exclusive { i64::MAX } else { now() };
        let survey = sqlx::query_as(include_str!("survey.sql")).bind(&*self.queue);
        let survey = survey.bind(limit(self.max)).bind(now()).bind(ended_by);
        let (json,): (String,) = survey.fetch_one(connection).await?;
        serde_json::from_str(&json).map_err(|error| sqlx::Error::Decode(error.into()))
    }

    /// Makes each of these messages ready again, unless its lease has been renewed.
    async fn reclaim(
        &self,
        connection: &mut SqliteConnection,
        lapsed: Vec<(i64, i64)>,
    ) -> sqlx::Result<()> {
        let leases = Vec::from_iter(lapsed.iter().copied().map(lease));
        let mut renewed = self.renewals.revoke(leases).await?;
        if self.access == Access::Exclusive {
            renewed.clear();
        }
        let ends = array(lapsed.iter().map(|&held| (held.0, renewed.get(&lease(held)))));
        sqlx::query(include_str!("reclaim.sql")).bind(ends).execute(connection).await.map(drop)
    }
}
