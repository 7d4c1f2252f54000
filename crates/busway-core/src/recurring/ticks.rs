//! Each schedule has a record. Its version is the latest tick that was sent, in milliseconds since
//! 1970, and its value is the rule by which it ticks.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::gateway::StoreHandle;
use crate::store::{
    BrokerError, Record, RecordChange, RecordKey, TimedChange, TimedEntry, Version,
};

pub(super) const KIND: &str = "ticks";

/// One schedule's record, and the tick that it held when this worker last saw it.
pub(super) struct Ticks {
    key: RecordKey,
    rule: String,
    seen: Version,
}

impl Ticks {
    /// Records the schedule's rule. A schedule that is new, or whose rule has been edited, has
    /// missed nothing, so `latest` then counts as sent.
    pub(super) async fn open(
        store: &StoreHandle,
        name: &str,
        rule: String,
        latest: SystemTime,
    ) -> Result<Self, BrokerError> {
        let key = RecordKey::named(KIND, store.bus(), name);
        let record = store.update(&key, |found| match found {
            // The first release recorded no rule.
            Some(found) if found.value == rule || found.value.is_empty() => {
                Record::new(found.version, &rule)
            }
            Some(found) => Record::new(found.version.max(millis(latest)), &rule),
            None => Record::new(millis(latest), &rule),
        });
        Ok(Self { seen: record.await?.version, key, rule })
    }

    /// Adds the tick's message to the waiting list, unless some worker has sent that tick or a
    /// later one.
    pub(super) async fn offer(
        &mut self,
        store: &StoreHandle,
        tick: SystemTime,
        message: TimedEntry,
    ) -> Result<(), BrokerError> {
        let tick = millis(tick);
        while self.seen < tick {
            let advance = RecordChange::write(self.key.clone(), Record::new(tick, &self.rule));
            let entry = message.clone().guarded_by(advance.expecting(self.seen));
            let in_the_way = store.change_waiting(TimedChange::Add(entry)).await?.found();
            self.seen = in_the_way.map_or(tick, |record| record.version);
        }
        Ok(())
    }
}

/// Moves the schedules of the bus `from` to the bus `to`. Where both have one, the later tick
/// stands, with the rule of `to`.
pub(crate) async fn move_ticks(
    store: &StoreHandle,
    from: &str,
    to: &str,
) -> Result<(), BrokerError> {
    for moved in store.scan_all(KIND, from).await? {
        let merge = |own: Option<&Record>| {
            let own = own.unwrap_or(&moved.record);
            Record::new(own.version.max(moved.record.version), &own.value)
        };
        store.update(&RecordKey::named(KIND, to, &moved.name), merge).await?;
        store.change(RecordChange::delete(RecordKey::named(KIND, from, moved.name))).await?;
    }
    Ok(())
}

pub(super) fn millis(time: SystemTime) -> Version {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis()
}
