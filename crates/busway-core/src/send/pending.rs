//! What a handler sends waits here until its attempt has succeeded.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::ManuallyDrop;

use parking_lot::Mutex;

use crate::error::Error;
use crate::gateway::Parcel;
use crate::store::TimedChange;

/// The outgoing messages of one attempt, or of one call that a layer makes within it.
pub(crate) struct PendingSends(Mutex<State>);

enum State {
    Empty,
    Holding(Box<Contents>),
    /// The attempt or the call is over.
    Closed,
}

/// How many messages of each type and destination have been given an id.
type Issued = BTreeMap<String, u32>;

#[derive(Default)]
struct Contents {
    /// A message that was cancelled or replaced leaves a gap.
    parcels: Vec<Option<Parcel>>,
    position_by_key: BTreeMap<String, usize>,
    issued: Issued,
    /// The value that `issued` started with, which `start_over` restores.
    inherited: Issued,
    /// The keys that the handler was told it had cancelled.
    promised_cancels: BTreeSet<String>,
    /// Why the latest message that can never be sent was refused.
    refusal: Option<String>,
    /// How many calls are running inside this one.
    open_calls: usize,
    /// How many of the parcels have been copied into a batch's commit.
    copied: usize,
}

impl PendingSends {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(State::Empty))
    }

    pub(crate) fn hold(&self, parcels: impl IntoIterator<Item = Parcel>) -> Result<(), Error> {
        self.with(|contents| contents.hold(parcels))
    }

    /// Counts a send of one type and destination, and returns the text that its id derives from.
    pub(super) fn issue(&self, mut series: String) -> Result<String, Error> {
        self.with(|contents| {
            // A running call has a copy of the counts, so the layer's sends use another series.
            if contents.open_calls > 0 {
                series.push_str("\0beside");
            }
            let issued = contents.issued.entry(series.clone()).or_default();
            format!("{series}\0{}\0", std::mem::replace(issued, *issued + 1))
        })
    }

    /// Takes back the message that was scheduled here under `key`, if there is one.
    pub(super) fn withdraw(&self, key: &str) -> Result<bool, Error> {
        self.with(|contents| contents.withdraw(key))
    }

    /// Makes the commit cancel `key` or fail. Returns `false` if that was already promised.
    pub(super) fn promise_cancel(&self, key: String) -> Result<bool, Error> {
        self.with(|contents| contents.promised_cancels.insert(key))
    }

    /// How many of the parcels at the start of `close`'s result are cancels that must succeed.
    pub(crate) fn promised_cancels(&self) -> usize {
        self.with(|contents| contents.promised_cancels.len()).unwrap_or(0)
    }

    /// Makes the commit cancel `key`, if a message still waits under it.
    pub(crate) fn cancel_at_commit(&self, key: String) {
        self.if_open(|contents| contents.hold([Parcel::Waiting(TimedChange::Cancel(key))]));
    }

    /// Remembers that a message was refused for something that no retry can change.
    pub(crate) fn note_refusal(&self, problem: &str) {
        self.if_open(|contents| contents.refusal = Some(problem.to_owned()));
    }

    /// Whether a failure's text quotes such a refusal. Wrappers such as `anyhow` hide the type of
    /// an error, so its text is what can be recognised.
    pub(crate) fn caused(&self, failure: &str) -> bool {
        let State::Holding(contents) = &*self.0.lock() else { return false };
        contents.refusal.as_ref().is_some_and(|refusal| failure.contains(refusal))
    }

    /// Forgets what was sent, for a handler that is to run again.
    pub(crate) fn start_over(&self) {
        let inherited = self.take().map(|contents| contents.inherited).unwrap_or_default();
        *self.0.lock() = State::after(inherited);
    }

    /// The pending sends of a call that a layer makes. Their ids carry on from those given here.
    pub(crate) fn begin_call(&self) -> Self {
        let issued = self.with(|contents| {
            contents.open_calls += 1;
            contents.issued.clone()
        });
        Self(Mutex::new(issued.map_or(State::Closed, State::after)))
    }

    /// Ends a call's sending, and takes over what it sent if it succeeded.
    pub(crate) fn end_call(&self, call: &Self, succeeded: bool) {
        let mut sent = call.take().unwrap_or_default();
        self.if_open(|contents| {
            contents.open_calls = contents.open_calls.saturating_sub(1);
            contents.refusal = sent.refusal.take().or(contents.refusal.take());
            if succeeded {
                for (series, count) in sent.issued {
                    let issued = contents.issued.entry(series).or_default();
                    *issued = count.max(*issued);
                }
                contents.promised_cancels.extend(sent.promised_cancels);
                contents.hold(sent.parcels.into_iter().flatten());
            }
        });
    }

    /// Copies these sends into a batch's. They stay here too, since its commit may fail.
    pub(crate) fn copy_into(&self, batch: &Self) {
        if let State::Holding(own) = &mut *self.0.lock() {
            own.copied = own.parcels.len();
            batch.if_open(|batch| {
                batch.promised_cancels.extend(own.promised_cancels.iter().cloned());
                batch.hold(own.parcels.iter().flatten().cloned());
            });
        }
    }

    /// Forgets what [`copy_into`](Self::copy_into) copied, once the batch has committed it.
    pub(crate) fn forget_copied(&self) {
        if let State::Holding(own) = &mut *self.0.lock() {
            own.parcels[..own.copied].fill(None);
            own.promised_cancels.clear();
        }
    }

    /// Whether its attempt or call is over.
    pub(crate) fn is_closed(&self) -> bool {
        matches!(*self.0.lock(), State::Closed)
    }

    /// Ends the attempt's sending, and gives what it sent.
    pub(crate) fn close(&self) -> Vec<Parcel> {
        let Some(contents) = self.take() else { return Vec::new() };
        let cancel = |key| Parcel::Waiting(TimedChange::Cancel(key));
        let cancels = contents.promised_cancels.into_iter().map(cancel);
        cancels.chain(contents.parcels.into_iter().flatten()).collect()
    }

    fn take(&self) -> Option<Box<Contents>> {
        match std::mem::replace(&mut *self.0.lock(), State::Closed) {
            State::Holding(contents) => Some(contents),
            State::Empty | State::Closed => None,
        }
    }

    /// Makes a change, or does nothing if the attempt is over.
    fn if_open(&self, change: impl FnOnce(&mut Contents)) {
        let _ = self.with(change);
    }

    fn with<T>(&self, change: impl FnOnce(&mut Contents) -> T) -> Result<T, Error> {
        let mut state = self.0.lock();
        if matches!(*state, State::Empty) {
            *state = State::Holding(Box::default());
        }
        let State::Holding(contents) = &mut *state else { return Err(Error::AttemptOver) };
        Ok(change(contents))
    }
}

impl State {
    fn after(issued: Issued) -> Self {
        if issued.is_empty() {
            return Self::Empty;
        }
        Self::Holding(Box::new(Contents {
            inherited: issued.clone(),
            issued,
            ..Contents::default()
        }))
    }
}

impl Contents {
    fn hold(&mut self, parcels: impl IntoIterator<Item = Parcel>) {
        for parcel in parcels {
            if let Parcel::Waiting(change) = &parcel
                && let Some(key) = change.key()
            {
                self.withdraw(key);
                self.position_by_key.insert(key.to_owned(), self.parcels.len());
            }
            self.parcels.push(Some(parcel));
        }
    }

    fn withdraw(&mut self, key: &str) -> bool {
        self.position_by_key
            .remove(key)
            .and_then(|position| self.parcels[position].take())
            .is_some()
    }
}

/// However the attempt ends, a task that outlives it must learn that its sends go nowhere.
pub(crate) struct CloseOnDrop<'a>(pub(crate) &'a PendingSends);

impl CloseOnDrop<'_> {
    pub(crate) fn close(self) -> Vec<Parcel> {
        ManuallyDrop::new(self).0.close()
    }
}

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.close();
    }
}
