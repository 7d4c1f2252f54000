//! What a handler sends waits here until its attempt has succeeded.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use uuid::Uuid;

use crate::envelope::{Envelope, Headers, header};
use crate::error::Error;
use crate::gateway::Parcel;
use crate::store::WaitingChange;
use crate::transport::Destination;

/// One attempt's outgoing messages.
pub(crate) struct Outbox(Mutex<State>);

enum State {
    Empty,
    Holding(Box<Contents>),
    /// The attempt is over.
    Closed,
}

#[derive(Default)]
struct Contents {
    /// A message that was cancelled or replaced leaves a gap.
    parcels: Vec<Option<Parcel>>,
    position_by_key: BTreeMap<String, usize>,
    /// How many messages of each type and destination have been given an id.
    issued: BTreeMap<String, u32>,
    /// The keys that the handler was told it had cancelled.
    promised_cancels: BTreeSet<String>,
}

impl Outbox {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(State::Empty))
    }

    pub(super) fn hold(&self, parcels: impl IntoIterator<Item = Parcel>) -> Result<(), Error> {
        self.with(|contents| {
            for parcel in parcels {
                if let Parcel::Waiting(change) = &parcel
                    && let Some(key) = change.key()
                {
                    contents.withdraw(key);
                    contents.position_by_key.insert(key.to_owned(), contents.parcels.len());
                }
                contents.parcels.push(Some(parcel));
            }
        })
    }

    /// Takes back the message that this attempt scheduled under `key`, if there is one.
    pub(crate) fn withdraw(&self, key: &str) -> Result<bool, Error> {
        self.with(|contents| contents.withdraw(key))
    }

    /// Has the commit cancel `key`, and fail if it cannot. Returns whether that is news.
    pub(super) fn promise_cancel(&self, key: String) -> Result<bool, Error> {
        self.with(|contents| contents.promised_cancels.insert(key))
    }

    /// How many of the parcels that `close` gives first are cancels that must win.
    pub(crate) fn promised_cancels(&self) -> usize {
        self.with(|contents| contents.promised_cancels.len()).unwrap_or(0)
    }

    /// Has the commit cancel `key`, if it can.
    pub(crate) fn cancel_at_commit(&self, key: String) {
        // An attempt that is over has no commit to add to.
        let _ = self.hold([Parcel::Waiting(WaitingChange::Cancel { key })]);
    }

    /// Forgets what the attempt has sent, for a handler that is to run again within it.
    pub(crate) fn start_over(&self) {
        *self.0.lock() = State::Empty;
    }

    /// Takes over what another attempt has sent, and ends that attempt's sending.
    pub(crate) fn absorb(&self, other: &Self) {
        let Some(taken) = other.take().map(|contents| *contents) else { return };
        // An attempt that is over has no commit to add to.
        let _ = self.with(|contents| contents.promised_cancels.extend(taken.promised_cancels));
        let _ = self.hold(taken.parcels.into_iter().flatten());
    }

    /// Ends the attempt's sending, and gives what it sent.
    pub(crate) fn close(&self) -> Vec<Parcel> {
        let Some(contents) = self.take() else { return Vec::new() };
        let cancel = |key| Parcel::Waiting(WaitingChange::Cancel { key });
        let cancels = contents.promised_cancels.into_iter().map(cancel);
        cancels.chain(contents.parcels.into_iter().flatten()).collect()
    }

    fn take(&self) -> Option<Box<Contents>> {
        match std::mem::replace(&mut *self.0.lock(), State::Closed) {
            State::Holding(contents) => Some(contents),
            State::Empty | State::Closed => None,
        }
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

impl Contents {
    fn withdraw(&mut self, key: &str) -> bool {
        self.position_by_key
            .remove(key)
            .and_then(|position| self.parcels[position].take())
            .is_some()
    }
}

/// The attempt that a message is sent from.
pub(crate) struct Cause<'a> {
    pub(crate) incoming: &'a Envelope,
    pub(crate) endpoint: &'a str,
    /// The handler's [identity](crate::handler::Site::identity).
    pub(crate) handler: Uuid,
    pub(crate) outbox: &'a Outbox,
    /// Whether the attempt ends in a commit.
    pub(crate) transactional: bool,
}

impl Cause<'_> {
    /// Writes the id of an outgoing message, and the headers that link it to the incoming one.
    pub(super) fn identify(
        &self,
        name: &str,
        destination: &Destination,
        headers: &mut Headers,
    ) -> Result<(), Error> {
        let queue = match destination {
            Destination::Queue(queue) => &**queue,
            Destination::Subscribers => "",
        };
        let series = [name, queue].join("\0");
        let ordinal = self.outbox.with(|contents| {
            let issued = contents.issued.entry(series.clone()).or_default();
            std::mem::replace(issued, *issued + 1)
        })?;
        let incoming_id = self.incoming.id().unwrap_or_default();
        let correlation_id = self.incoming.headers.get(header::CORRELATION_ID);
        // What a repeated attempt sends again is thus a duplicate too.
        let id = self.incoming.derive_id(&self.handler, &format!("{series}\0{ordinal}\0"));
        headers.push_id(header::ID, id);
        headers.push(header::SOURCE, self.endpoint);
        headers.push(header::CORRELATION_ID, &sendable(correlation_id.unwrap_or(incoming_id)));
        headers.push(header::CAUSATION_ID, &sendable(incoming_id));
        Ok(())
    }
}

/// A foreign sender's id may hold a NUL, which PostgreSQL would refuse with the rest of its batch.
fn sendable(id: &str) -> Cow<'_, str> {
    if id.contains('\0') { id.replace('\0', "\u{fffd}").into() } else { id.into() }
}
