use busway_core::store::{MarkAction, MarkChange, MarkState};
use busway_core::transport::BrokerError;
use parking_lot::Mutex;
use sqlx::postgres::PgBindIterExt;
use uuid::Uuid;

use crate::database::{Database, Lane, Timestamp, interval, limit};
use crate::queue::Ration;

pub(super) async fn change(
    database: &Database,
    changes: &[MarkChange],
) -> Result<Vec<MarkState>, BrokerError> {
    // Rows are locked in the order of their keys, so that two batches cannot deadlock.
    let mut sorted = changes.to_vec();
    sorted.sort_unstable_by_key(|change| change.key);
    let (mut freed, mut written) = (Vec::new(), Vec::with_capacity(changes.len()));
    for MarkChange { key, owner, action } in sorted {
        match action {
            MarkAction::Claim(time) => written.push((key, Some(owner), interval(time))),
            MarkAction::Complete(time) => written.push((key, None, interval(time))),
            MarkAction::Free => freed.push((key, owner)),
        }
    }

    if !freed.is_empty() {
        let query = sqlx::query(include_str!("free.sql"))
            .bind(freed.iter().map(|&(key, _)| key).bind_iter())
            .bind(freed.iter().map(|&(_, owner)| owner).bind_iter());
        database.run(Lane::Writes, "free claims", query).await?;
    }
    let mut owners: Vec<(Uuid, Option<Uuid>)> = Vec::new();
    if !written.is_empty() {
        let query = sqlx::query(include_str!("mark.sql"))
            .bind(written.iter().map(|&(key, ..)| key).bind_iter())
            .bind(written.iter().map(|&(_, owner, _)| owner).bind_iter())
            .bind(written.iter().map(|&(.., time)| time).bind_iter());
        owners = database.rows(Lane::Writes, "write marks", query).await?;
        owners.sort_unstable();
    }

    let state = |change: &MarkChange| match owners
        .binary_search_by_key(&change.key, |&(key, _)| key)
        .map(|at| owners[at].1)
    {
        Ok(None) => MarkState::Done,
        Ok(Some(owner)) if owner == change.owner => MarkState::Claimed,
        _ => MarkState::Busy,
    };
    Ok(changes.iter().map(state).collect())
}

/// Purges marks. While a snapshot keeps the purged ones in the index, it goes on from where it was.
#[derive(Debug, Default)]
pub(super) struct Purger {
    reached: Mutex<Option<Timestamp>>,
    full_scans: Mutex<Ration>,
}

impl Purger {
    pub(super) async fn purge(
        &self,
        database: &Database,
        max: usize,
    ) -> Result<usize, BrokerError> {
        let is_full = self.full_scans.lock().claim();
        let from = self.reached.lock().filter(|_| !is_full).unwrap_or(Timestamp::MIN);
        let query = sqlx::query(include_str!("purge.sql")).bind(limit(max)).bind(from);
        let (purged, reached, began, ended): (i64, _, _, Timestamp) =
            database.row(Lane::Writes, "purge marks", query).await?;
        *self.reached.lock() = Some(reached);
        if is_full {
            self.full_scans.lock().spend(ended.since(began));
        }
        Ok(purged as usize)
    }
}
