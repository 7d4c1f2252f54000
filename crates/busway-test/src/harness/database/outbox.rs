//! What the application sends in transactions of its own, whose end the harness cannot see.
//!
//! The changes wait here, and a record is written in the transaction. Once that record can be read
//! from outside, the transaction has committed.

use std::time::Duration;

use busway::Uuid;
use busway::store::{
    Answer, BrokerError, Changes, Connection, GroupedEntry, Record, RecordChange, Store,
    TimedChange,
};
use parking_lot::Mutex;

use super::real_time::in_real_time;

const WITNESS_LIFE: Duration = Duration::from_hours(24);

/// The changes of each call, in order, with the key of the record that was written for it.
#[derive(Default)]
pub(super) struct Outbox(Mutex<Vec<(Uuid, Held)>>);

enum Held {
    Records(Vec<RecordChange>),
    Timed(String, Vec<TimedChange>),
    Grouped(String, Vec<GroupedEntry>),
}

impl Outbox {
    pub(super) async fn hold(
        &self,
        real: &dyn Store,
        changes: Changes<'_>,
        transaction: &mut Connection,
    ) -> Result<(), BrokerError> {
        let key = Uuid::from_u128(rand::random());
        let witness = [RecordChange::write(key, Record::new(1, "")).expiring_in(WITNESS_LIFE)];
        let answers = in_real_time(real.apply(Changes::Records(&witness), Some(transaction))).await;
        answers.into_iter().try_for_each(|answer| answer.map(drop))?;
        let held = match changes {
            Changes::Records(changes) => Held::Records(changes.into()),
            Changes::Timed(list, changes) => Held::Timed(list.into(), changes.into()),
            Changes::Grouped(list, entries) => Held::Grouped(list.into(), entries.into()),
            Changes::Groups(..) => return Ok(()),
        };
        self.0.lock().push((key, held));
        Ok(())
    }

    /// Makes in `memory` the changes whose transactions have committed.
    pub(super) async fn release(
        &self,
        real: &dyn Store,
        memory: &dyn Store,
    ) -> Result<(), BrokerError> {
        let keys = Vec::from_iter(self.0.lock().iter().map(|(key, _)| *key));
        if keys.is_empty() {
            return Ok(());
        }
        let reads = Vec::from_iter(keys.iter().copied().map(RecordChange::read));
        let read = real.apply(Changes::Records(&reads), None);
        for (key, answer) in keys.into_iter().zip(in_real_time(read).await) {
            if answer? == Answer::Absent {
                continue;
            }
            let held = self.0.lock().extract_if(.., |(own, _)| *own == key).next();
            let changes = match &held {
                Some((_, Held::Records(changes))) => Changes::Records(changes),
                Some((_, Held::Timed(list, changes))) => Changes::Timed(list, changes),
                Some((_, Held::Grouped(list, entries))) => Changes::Grouped(list, entries),
                None => continue,
            };
            memory.apply(changes, None).await.into_iter().try_for_each(|it| it.map(drop))?;
        }
        Ok(())
    }
}
