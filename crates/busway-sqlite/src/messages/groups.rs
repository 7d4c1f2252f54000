//! Changing single groups.

use busway_core::store::{Answer, GroupChange};
use sqlx::SqliteConnection;

use super::envelope::id_and_turn;
use super::insert;
use crate::database::{array, limit, now};

/// The caller has the write lock.
pub(crate) async fn change(
    connection: &mut SqliteConnection,
    queue: &str,
    changes: &[GroupChange],
) -> sqlx::Result<Vec<Answer>> {
    let mut answers = Vec::with_capacity(changes.len());
    for change in changes {
        let query = |sql| sqlx::query(sql).bind(queue).bind(change.group()).bind(now());
        let query = match change {
            GroupChange::Advance { first, more, .. } => {
                let (id, turn) = id_and_turn(first);
                query(include_str!("part.sql")).bind(id).bind(turn).bind(limit(*more))
            }
            GroupChange::Wake(_) => query(include_str!("wake.sql")),
            GroupChange::Clear(_) => query(include_str!("clear.sql")),
        };
        answers.push((query.execute(&mut *connection).await?.rows_affected() > 0).into());
    }
    insert::advance(connection, queue, &array(changes.iter().map(GroupChange::group))).await?;
    Ok(answers)
}
