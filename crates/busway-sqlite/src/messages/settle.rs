//! Carries out outcomes. The caller has the write lock.

use std::sync::Arc;

use busway_core::transport::{Outcome, Settlement, Successor};
use sqlx::SqliteConnection;

use super::envelope::{id_and_turn, receipts};
use super::{GROUPED, insert};
use crate::database::{array, micros, now, object};

/// A batch of settlements, as the JSON that its statements take.
pub(super) struct Settle {
    queue: Arc<str>,
    successors: Option<String>,
    released: Option<String>,
    removed: String,
}

impl Settle {
    pub(super) fn new(queue: Arc<str>, batch: &[Settlement]) -> Self {
        let (mut copies, mut released, mut removed) = (Vec::new(), Vec::new(), Vec::new());
        for Settlement { receipt, outcome, .. } in batch {
            let (id, turn) = id_and_turn(receipt);
            if let Outcome::Replace { successors, .. } = outcome {
                copies.extend(successors.iter().map(|successor| match successor {
                    Successor::Retry { after, stamp } => {
                        (id, turn, Some(micros(*after)), object(stamp.iter()))
                    }
                    Successor::Dead { stamp } => (id, turn, None, object(stamp.iter())),
                }));
            }
            match outcome {
                Outcome::Release => released.push(receipt),
                _ => removed.push(receipt),
            }
        }
        Self {
            queue,
            successors: (!copies.is_empty()).then(|| array(copies)),
            released: (!released.is_empty()).then(|| receipts(released)),
            removed: receipts(removed),
        }
    }

    pub(super) async fn run(&self, connection: &mut SqliteConnection) -> sqlx::Result<()> {
        if let Some(successors) = &self.successors {
            let copy = sqlx::query(include_str!("replace.sql")).bind(successors).bind(now());
            copy.execute(&mut *connection).await?;
        }
        if let Some(released) = &self.released {
            let release = sqlx::query(with_current!("release.sql"));
            release.bind(released).execute(&mut *connection).await?;
        }
        if !self.queue.starts_with(GROUPED) {
            return sqlx::query(with_current!("remove.sql"))
                .bind(&self.removed)
                .execute(connection)
                .await
                .map(drop);
        }
        let remove =
            sqlx::query_scalar(with_current!("remove.sql", "RETURNING grp")).bind(&self.removed);
        let groups: Vec<Option<String>> = remove.fetch_all(&mut *connection).await?;
        insert::advance(connection, &self.queue, &array(groups)).await
    }
}
