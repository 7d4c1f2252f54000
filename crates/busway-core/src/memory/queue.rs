use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::envelope::Envelope;
use crate::transport::{Delivery, Depth, Outcome, Receipt, Successor};

/// An endpoint's queue, or a store's waiting list.
#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<State>,
    pub(super) changed: Notify,
    /// Idle workers take turns, as they do on a real broker.
    pub(super) waiters: tokio::sync::Mutex<()>,
}

impl Queue {
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Makes a change that may give a waiting receiver something to fetch.
    pub(super) fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.lock();
        let result = change(&mut state);
        if std::mem::take(&mut state.awaited) {
            drop(state);
            self.changed.notify_waiters();
        }
        result
    }
}

#[derive(Default)]
pub(super) struct State {
    /// Numbers deliveries, dead letters and delayed messages.
    serial: u64,
    ready: VecDeque<Entry>,
    delayed: BTreeMap<(Instant, u64), (Option<String>, Envelope)>,
    keyed: HashMap<String, (Instant, u64)>,
    leased: FxHashMap<u64, (Entry, Instant)>,
    /// No lease ends before this.
    first_lease_end: Option<Instant>,
    pub(super) dead: BTreeMap<u64, Envelope>,
    /// Some receiver is waiting for a change.
    pub(super) awaited: bool,
}

struct Entry {
    envelope: Envelope,
    due: Instant,
    redeliveries: u32,
}

impl State {
    pub(super) fn add(&mut self, envelope: Envelope, now: Instant, delay: Duration) {
        if delay.is_zero() {
            self.ready.push_back(Entry { envelope, due: now, redeliveries: 0 });
        } else {
            self.schedule(None, envelope, now + delay);
        }
    }

    /// Returns whether it replaced a message with that key.
    pub(super) fn schedule(
        &mut self,
        key: Option<String>,
        envelope: Envelope,
        due: Instant,
    ) -> bool {
        let place = (due, self.next_serial());
        let replaced = key.as_deref().and_then(|key| self.cancel(key)).is_some();
        self.keyed.extend(key.clone().map(|key| (key, place)));
        self.delayed.insert(place, (key, envelope));
        replaced
    }

    /// Returns the message that had the key, and when it was due.
    pub(super) fn cancel(&mut self, key: &str) -> Option<(Instant, Envelope)> {
        let place = self.keyed.remove(key)?;
        Some((place.0, self.delayed.remove(&place)?.1))
    }

    /// Takes over another waiting list's messages, and says how many it had. Where both have a key,
    /// this list's message stays.
    pub(super) fn absorb(&mut self, mut other: Self) -> usize {
        other.release_all();
        let count = other.ready.len() + other.delayed.len() + other.dead.len();
        self.ready.extend(other.ready);
        for ((due, _), (key, envelope)) in other.delayed {
            if !key.as_deref().is_some_and(|key| self.has_key(key)) {
                self.schedule(key, envelope, due);
            }
        }
        for letter in other.dead.into_values() {
            let serial = self.next_serial();
            self.dead.insert(serial, letter);
        }
        count
    }

    /// Takes out every message that is not dead, whether it is due, held or neither.
    pub(super) fn take_all(&mut self) -> Vec<Envelope> {
        self.release_all();
        let delayed = std::mem::take(&mut self.delayed).into_values().map(|(_, envelope)| envelope);
        self.keyed.clear();
        self.ready.drain(..).map(|entry| entry.envelope).chain(delayed).collect()
    }

    pub(super) fn has_key(&self, key: &str) -> bool {
        self.keyed.contains_key(key)
    }

    /// The message that has the key `only`, or else all that have a key.
    pub(super) fn keyed(
        &self,
        only: Option<&str>,
    ) -> impl Iterator<Item = (&str, Instant, &Envelope)> {
        let delayed = match only.map(|key| self.keyed.get(key)) {
            None => self.delayed.range(..),
            Some(Some(place)) => self.delayed.range(place..=place),
            Some(None) => Default::default(),
        };
        delayed.filter_map(|((due, _), (key, envelope))| Some((key.as_deref()?, *due, envelope)))
    }

    pub(super) fn fetch(&mut self, max: usize, now: Instant, lease: Duration) -> Vec<Delivery> {
        self.make_ready(now);
        let until = now + lease;
        let mut deliveries = Vec::with_capacity(max.min(self.ready.len()));
        while deliveries.len() < max
            && let Some(entry) = self.ready.pop_front()
        {
            let turn = self.next_serial();
            let (envelope, redeliveries) = (entry.envelope.clone(), entry.redeliveries);
            deliveries.push(Delivery { envelope, receipt: Receipt::new(0, turn), redeliveries });
            self.leased.insert(turn, (entry, until));
            self.first_lease_end =
                Some(self.first_lease_end.map_or(until, |first| first.min(until)));
        }
        deliveries
    }

    /// When a fetch may next find something without anyone sending.
    pub(super) fn next_due(&self) -> Option<Instant> {
        let delayed = self.delayed.first_key_value().map(|((due, _), _)| *due);
        delayed.into_iter().chain(self.first_lease_end).min()
    }

    /// Returns whether the receipt was still good.
    pub(super) fn renew(&mut self, receipt: &Receipt, until: Instant) -> bool {
        self.leased.get_mut(&receipt.turn).map(|(_, end)| *end = until).is_some()
    }

    pub(super) fn leased(&mut self, receipt: &Receipt) -> Option<&mut Envelope> {
        self.leased.get_mut(&receipt.turn).map(|(entry, _)| &mut entry.envelope)
    }

    /// Takes out a leased message, if the receipt is still good.
    pub(super) fn remove(&mut self, receipt: &Receipt) -> Option<Envelope> {
        self.leased.remove(&receipt.turn).map(|(entry, _)| entry.envelope)
    }

    /// Puts every leased message back in its place, uncounted.
    pub(super) fn release_all(&mut self) {
        self.put_back(|_| true, 0);
    }

    /// Moves the messages whose lease end is `chosen` back to the front of the queue, in order.
    fn put_back(&mut self, chosen: impl Fn(Instant) -> bool, counted: u32) {
        let mut taken: Vec<_> = self.leased.extract_if(|_, (_, end)| chosen(*end)).collect();
        taken.sort_unstable_by_key(|(turn, _)| *turn);
        for (_, (entry, _)) in taken.into_iter().rev() {
            self.ready.push_front(Entry { redeliveries: entry.redeliveries + counted, ..entry });
        }
    }

    pub(super) fn settle(&mut self, receipt: &Receipt, outcome: &Outcome, now: Instant) {
        let Some((entry, _)) = self.leased.remove(&receipt.turn) else { return };
        match outcome {
            Outcome::Done => {}
            Outcome::Release => self.ready.push_front(entry),
            Outcome::Replace { successors, .. } => {
                for successor in successors {
                    let (Successor::Retry { stamp, .. } | Successor::Dead { stamp }) = successor;
                    let mut copy = entry.envelope.clone();
                    copy.headers.merge(stamp);
                    if let Successor::Retry { after, .. } = successor {
                        self.add(copy, now, *after);
                    } else {
                        let serial = self.next_serial();
                        self.dead.insert(serial, copy);
                    }
                }
            }
        }
    }

    /// Each message that is ready, with when it fell due.
    pub(super) fn ready(&mut self, now: Instant) -> impl Iterator<Item = (Instant, &Envelope)> {
        self.make_ready(now);
        self.ready.iter().map(|entry| (entry.due, &entry.envelope))
    }

    pub(super) fn depth(&mut self, now: Instant) -> Depth {
        self.make_ready(now);
        Depth {
            ready: self.ready.len() as u64,
            in_flight: Some(self.leased.len() as u64),
            delayed: Some(self.delayed.len() as u64),
            dead: self.dead.len() as u64,
            oldest_ready: self.ready.front().map(|entry| now - entry.due),
        }
    }

    fn make_ready(&mut self, now: Instant) {
        while let Some(first) = self.delayed.first_entry().filter(|first| first.key().0 <= now) {
            let ((due, _), (key, envelope)) = first.remove_entry();
            key.and_then(|key| self.keyed.remove(&key));
            self.ready.push_back(Entry { envelope, due, redeliveries: 0 });
        }
        if self.first_lease_end.is_some_and(|first| first <= now) {
            self.put_back(|end| end <= now, 1);
            self.first_lease_end = self.leased.values().map(|(_, end)| *end).min();
        }
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }
}
