use std::time::SystemTime;

use crate::envelope::Envelope;
use crate::transport::{Due, Outgoing};

/// A change to a waiting list. Keys and names are at most 255 bytes, and hold no NUL.
#[derive(Clone, Debug)]
pub enum WaitingChange {
    /// Adds a message, in place of any that has its key. The answer is whether one had.
    Add {
        /// The key by which it can be cancelled or replaced.
        key: Option<String>,
        /// When it is to be relayed.
        due: Due,
        /// The message, whose body and headers come back exactly.
        envelope: Envelope,
    },
    /// Removes the message that has this key. The answer is whether it did, and so whether that
    /// message will never be relayed.
    Cancel {
        /// The message's key.
        key: String,
    },
    /// Moves a recurring message's latest tick forward, and adds the message in the same step.
    ///
    /// If `tick` is no later than the tick recorded under `name`, nothing happens. If none is
    /// recorded, `tick` is recorded and nothing is added: a new schedule has missed nothing.
    /// The answer is whether the message was added.
    Tick {
        /// The schedule's name. Names and keys never clash.
        name: String,
        /// The tick, in whole milliseconds, which is also when the message is due.
        tick: SystemTime,
        /// The message.
        envelope: Envelope,
    },
}

impl WaitingChange {
    pub(crate) fn add(key: Option<String>, outgoing: Outgoing) -> Self {
        Self::Add { key, due: outgoing.due, envelope: outgoing.into_waiting() }
    }

    /// The key that it adds or cancels under.
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Add { key, .. } => key.as_deref(),
            Self::Cancel { key } => Some(key),
            Self::Tick { .. } => None,
        }
    }

    pub(crate) fn is_cancel(&self) -> bool {
        matches!(self, Self::Cancel { .. })
    }
}

/// A message that can still be cancelled.
#[derive(Clone, Debug)]
pub struct Scheduled {
    /// Its schedule key.
    pub key: String,
    /// When it falls due.
    pub due: SystemTime,
    /// The message.
    pub envelope: Envelope,
}

/// What one bus has in a store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backlog {
    /// Its broker's [identity](crate::transport::Transport::identity).
    pub bus: String,
    /// How many messages it has: waiting, parked or in lines. A store may stop counting at 100,000.
    pub messages: u64,
}
