//! Schedules that are made at run time, of which there may be very many.
//!
//! Each has its next tick in the store's waiting list, so an idle one costs no worker anything. The
//! relay adds the tick after that before it sends this one. A record holds the message, and its
//! version names the tick that is waiting, so a tick of a changed or removed schedule is recognised.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::Schedule;
use super::ticks::millis;
use crate::backend::fingerprint;
use crate::envelope::{Envelope, header};
use crate::error::Error;
use crate::gateway::{Claim, ClaimState, StoreHandle};
use crate::send::{Draft, Options, Sender, names};
use crate::store::{
    Answer, BrokerError, Due, Record, RecordChange, RecordKey, TimedChange, TimedEntry, Version,
};

const KIND: &str = "schedules";
const FEATURE: &str = "`bus.schedule(..)`";
/// A name leaves room for the prefix of its key in the waiting list.
const LONGEST_NAME: usize = 240;
/// The message is rewritten at every tick.
const LARGEST_BODY: usize = 64 << 10;
/// A removed schedule leaves an empty record, which stops a tick that a relay was holding.
const REMOVAL_KEPT: Duration = Duration::from_hours(7 * 24);
const REMOVED: Version = 0;

/// One tick of a schedule.
#[derive(Clone)]
pub(super) struct Tick {
    pub(super) time: SystemTime,
    /// The message as it waits, without the id and the time that each tick gives it.
    pub(super) message: Envelope,
}

impl Tick {
    fn new(time: SystemTime, mut message: Envelope) -> Self {
        for of_one_send in [header::ID, header::TIME, header::TRACE_PARENT, header::TRACE_STATE] {
            message.headers.remove(of_one_send);
        }
        Self { time, message }
    }

    fn of_record(record: &Record) -> Option<Self> {
        let (headers, body): (BTreeMap<String, String>, String) =
            serde_json::from_str(&record.value).ok()?;
        let message = Envelope { headers: headers.into_iter().collect(), body: body.into() };
        Some(Self { time: UNIX_EPOCH + Duration::from_millis(record.version as u64), message })
    }

    pub(super) fn name(&self) -> &str {
        self.message.headers.get(header::SCHEDULE).unwrap_or_default()
    }

    pub(super) fn rule(&self) -> &str {
        self.message.headers.get(header::SCHEDULE_RULE).unwrap_or_default()
    }

    /// The version is a hash of the value in its upper half, and the tick's time in its lower.
    fn record(&self) -> Record {
        let headers = BTreeMap::from_iter(self.message.headers.iter());
        let value =
            serde_json::json!([headers, String::from_utf8_lossy(&self.message.body)]).to_string();
        let hash = fingerprint(&[&value]).as_u128();
        Record::new(hash << 64 | millis(self.time), value)
    }

    /// Makes this the waiting tick, if the schedule's record is absent or has that version.
    async fn store(&self, store: &StoreHandle, expected: Version) -> Result<Answer, BrokerError> {
        let (name, mut message) = (self.name(), self.message.clone());
        let seed = ["busway", store.bus(), name, &millis(self.time).to_string()];
        message.headers.push_id(header::ID, fingerprint(&seed));
        message.headers.push_time(header::TIME, self.time);
        let write = RecordChange::write(record_key(store, name), self.record()).expecting(expected);
        let entry = TimedEntry::new(Some(entry_key(name)), Due::At(self.time), message);
        store.change_waiting(TimedChange::Add(entry.guarded_by(write))).await
    }
}

pub(crate) async fn schedule(
    sender: &Sender,
    name: &str,
    schedule: &Schedule,
    draft: Draft,
) -> Result<(), Error> {
    let (store, now) = (sender.gateway.store(FEATURE)?, sender.gateway.clock.now());
    check_name(name)?;
    let message_type = draft.name.clone();
    let invalid =
        |problem: &str| Error::invalid(&message_type, format!("the schedule {name:?} {problem}"));
    let first = schedule.next_after(now).filter(|_| schedule.problem().is_none());
    let first = first.ok_or_else(|| invalid(schedule.problem().unwrap_or("has no tick left")))?;
    let mut message = sender.address(draft, &Options::default(), None, now)?.into_waiting();
    if message.body.len() > LARGEST_BODY {
        return Err(invalid("has a message of over 64 KiB: send an id, and look the rest up"));
    }
    message.headers.push(header::SCHEDULE, name);
    message.headers.push(header::SCHEDULE_RULE, &schedule.rule());

    let mut tick = Tick::new(first, message);
    let mut found = store.change(RecordChange::read(record_key(store, name))).await?.found();
    loop {
        let waiting = found.as_ref().and_then(Tick::of_record);
        // A tick that is due stays due, and one of an unchanged rule is not moved.
        let kept = waiting.filter(|it| it.time <= now || it.rule() == tick.rule());
        tick.time = kept.map_or(first, |it| it.time);
        if found == Some(tick.record()) {
            return Ok(());
        }
        match tick.store(store, found.map_or(REMOVED, |it| it.version)).await? {
            Answer::Made => return Ok(()),
            other => found = other.found(),
        }
    }
}

pub(crate) async fn unschedule(sender: &Sender, name: &str) -> Result<bool, Error> {
    let store = sender.gateway.store("`bus.unschedule(..)`")?;
    check_name(name)?;
    let found = store.change(RecordChange::read(record_key(store, name))).await?.found();
    let removal = RecordChange::write(record_key(store, name), Record::new(REMOVED, ""));
    store.change(removal.expiring_in(REMOVAL_KEPT)).await?;
    store.change_waiting(TimedChange::Cancel(entry_key(name))).await?;
    Ok(found.is_some_and(|it| it.version != REMOVED))
}

/// If a message that has fallen due is a tick, adds the next one. Says whether to send the message.
pub(crate) async fn advance(
    store: &StoreHandle,
    message: &Envelope,
    now: SystemTime,
) -> Result<bool, BrokerError> {
    let (Some(rule), Some(time)) =
        (message.headers.get(header::SCHEDULE_RULE), message.time(header::TIME))
    else {
        return Ok(true);
    };
    let tick = Tick::new(time, message.clone());
    // Of the ticks that were missed while no bus ran, only this one is sent.
    let Some(next) = Schedule::of_rule(rule).next_after(now.max(time)) else {
        return store
            .change(RecordChange::delete(record_key(store, tick.name())))
            .await
            .map(|_| true);
    };
    let version = tick.record().version;
    Ok(match (Tick { time: next, ..tick }).store(store, version).await? {
        // Either an earlier try has added the next tick, or another has taken the place of this.
        Answer::Found(record) => {
            Tick::of_record(&record).is_some_and(|waiting| waiting.time > time)
        }
        _ => true,
    })
}

/// Adds the ticks again that should have been sent long ago. A relay of version 0.1 sends a tick
/// without adding the next, and a replica that takes over may have missed one.
pub(crate) async fn keep_ticking(sender: &Sender) {
    let Some(store) = &sender.gateway.store else { return };
    let (period, clock) = (store.capabilities().poll * 60, &sender.gateway.clock);
    let key = fingerprint(&["busway", KIND, store.bus()]);
    let mend = async || {
        // The claim lapses, so that one process of the bus does this in each period.
        if Claim::new(store, key, clock.new_id()).take_until_it_lapses(period).await?
            == ClaimState::Claimed
        {
            for tick in all(store).await?.iter().filter(|tick| tick.time + period < clock.now()) {
                tick.store(store, tick.record().version).await?;
            }
        }
        Ok::<_, BrokerError>(())
    };
    loop {
        tokio::time::sleep(period).await;
        // The relay reports a store that is down.
        let _ = mend().await;
    }
}

/// Gives the schedules of the bus `from` to the bus `to`, unless that has its own of the name.
pub(crate) async fn move_all(store: &StoreHandle, from: &str, to: &str) -> Result<(), BrokerError> {
    for moved in store.scan_all(KIND, from).await? {
        if moved.record.version != REMOVED {
            let copy = RecordChange::write(RecordKey::named(KIND, to, &moved.name), moved.record);
            store.change(copy.expecting(Version::MAX)).await?;
        }
        store.change(RecordChange::delete(RecordKey::named(KIND, from, moved.name))).await?;
    }
    Ok(())
}

/// The waiting tick of each schedule.
pub(super) async fn all(store: &StoreHandle) -> Result<Vec<Tick>, BrokerError> {
    let records = store.scan_all(KIND, store.bus()).await?;
    Ok(records.iter().filter_map(|it| Tick::of_record(&it.record)).collect())
}

fn check_name(name: &str) -> Result<(), Error> {
    if name.len() > LONGEST_NAME {
        let length = name.len();
        return Err(Error::BadName(format!(
            "the name of a schedule is {length} bytes, and the limit is {LONGEST_NAME}"
        )));
    }
    names::check_key("name of a schedule", name).map_err(Error::BadName)
}

fn record_key(store: &StoreHandle, name: &str) -> RecordKey {
    RecordKey::named(KIND, store.bus(), name)
}

fn entry_key(name: &str) -> String {
    format!("schedule/{name}")
}
