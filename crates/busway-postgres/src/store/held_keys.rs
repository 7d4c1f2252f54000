//! Applies different callers' changes to a waiting list, so that none blocks or fails another.

use std::collections::HashMap;
use std::time::Duration;

use busway_core::store::{Answer, BrokerError, BrokerErrorKind, TimedChange};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::waiting::{self, CHANGE};
use crate::database::{Database, Lane};

/// How long a batch waits for a key. Another batch that has it will have committed by then.
const PATIENCE: &str = "25ms";
/// How long it waits for a key that was lately held for longer than that.
const NO_PATIENCE: &str = "1ms";
/// Longer than the pause before the core tries a change again.
const REMEMBERED_FOR: Duration = Duration::from_secs(5);

type Answers = Vec<Result<Answer, BrokerError>>;

/// The keys that an open transaction was lately found to hold, and when.
#[derive(Debug, Default)]
pub(super) struct HeldKeys(Mutex<HashMap<String, Instant>>);

impl HeldKeys {
    /// Makes each change whose key is free, and fails the others as `Unavailable`.
    pub(super) async fn change_each(
        &self,
        database: &Database,
        bus: &str,
        changes: &[TimedChange],
    ) -> Answers {
        let mut answers = Vec::with_capacity(changes.len());
        let mut parts = vec![changes];
        while let Some(part) = parts.pop() {
            match self.change(database, bus, part).await {
                Ok(of_part) => answers.extend(of_part),
                // The server does not say which change it refused, so halving finds out.
                Err(error) if error.kind() == BrokerErrorKind::Refused && part.len() > 1 => {
                    let (first, second) = part.split_at(part.len() / 2);
                    parts.extend([second, first]);
                }
                Err(error) => answers.resize(answers.len() + part.len(), Err(error)),
            }
        }
        answers
    }

    async fn change(
        &self,
        database: &Database,
        bus: &str,
        changes: &[TimedChange],
    ) -> Result<Answers, BrokerError> {
        if changes.iter().all(|change| change.key().is_none()) {
            let answers = waiting::change(database, bus, changes, None).await?;
            return Ok(answers.into_iter().map(Ok).collect());
        }
        let sql = "SELECT * FROM busway.change_waiting_each($1, $2, $3, $4, $5, $6, $7, $8)";
        let query = waiting::bind(sqlx::query(sql), bus, changes).bind(self.patience_for(changes));
        let (yeses, held): (_, Vec<i64>) = database.row(Lane::Writes, CHANGE, query).await?;

        let mut known = self.0.lock();
        let answered = (1..).zip(changes).zip(waiting::answers(changes, yeses));
        let answers = answered.map(|((place, change), answer)| {
            let key = change.key().unwrap_or_default();
            if held.binary_search(&place).is_err() {
                known.remove(key);
                return Ok(answer);
            }
            known.insert(key.to_owned(), Instant::now());
            Err(held_up(database, change))
        });
        Ok(answers.collect())
    }

    fn patience_for(&self, changes: &[TimedChange]) -> &'static str {
        let mut known = self.0.lock();
        known.retain(|_, found_at| found_at.elapsed() < REMEMBERED_FOR);
        let mut keys = changes.iter().filter_map(TimedChange::key);
        if keys.any(|key| known.contains_key(key)) { NO_PATIENCE } else { PATIENCE }
    }
}

fn held_up(database: &Database, change: &TimedChange) -> BrokerError {
    let held =
        change.key().map_or("a lock on it".into(), |key| format!("the schedule key {key:?}"));
    BrokerError::unavailable(format_args!(
        "cannot {CHANGE} at {}: an open transaction holds {held}; commit it or roll it back",
        database.address()
    ))
}
