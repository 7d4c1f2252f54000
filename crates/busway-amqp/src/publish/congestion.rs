//! Keeps one full queue from flooding the other subscribers of an event.
//!
//! RabbitMQ rejects a publish if any queue refuses it. It does not say which, and the others keep
//! their copies. So each time that the core retries such an event, they get a duplicate. Here a
//! rejected event is held back until some event of its type has been accepted. New events still go
//! out, and now and then a held one is sent to test whether the queue has room.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use busway_core::envelope::{Envelope, header};
use busway_core::transport::{Accepted, BrokerError, Destination, Outgoing};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::channel::SUBSCRIBER_REFUSED;

const FIRST_TRIAL_AFTER: Duration = Duration::from_millis(250);
const LONGEST_BETWEEN_TRIALS: Duration = Duration::from_secs(16);

/// Beyond this many rejected events of one type, every event of it is held back.
const MOST_REMEMBERED: usize = 100_000;

#[derive(Default)]
pub(crate) struct Congestion {
    by_type: Mutex<HashMap<String, Jam>>,
    hasher: RandomState,
}

struct Jam {
    rejected: HashSet<u64>,
    next_trial: Instant,
    between_trials: Duration,
}

impl Congestion {
    pub(crate) fn is_clear(&self) -> bool {
        self.by_type.lock().is_empty()
    }

    /// Fails an event that is held back.
    pub(crate) fn admit(&self, event: &Envelope) -> Result<(), BrokerError> {
        let (mut jams, kind) = (self.by_type.lock(), event.message_type().unwrap_or_default());
        let Some(jam) = jams.get_mut(kind) else { return Ok(()) };
        // A pack is rebuilt for each try, so its id does not show whether it was sent before.
        let is_new = event.headers.get(header::PACK).is_none()
            && jam.rejected.len() < MOST_REMEMBERED
            && !jam.rejected.contains(&self.hasher.hash_one(event.id()));
        if is_new {
            return Ok(());
        }
        if Instant::now() < jam.next_trial {
            return Err(BrokerError::unknown(SUBSCRIBER_REFUSED));
        }
        jam.between_trials = (jam.between_trials * 4).min(LONGEST_BETWEEN_TRIALS);
        jam.next_trial = Instant::now() + jam.between_trials;
        Ok(())
    }

    /// Learns from the result of a message that was not delayed.
    pub(crate) fn note(&self, sent: &Outgoing, result: &Result<Accepted, BrokerError>) {
        if sent.destination != Destination::Subscribers {
            return;
        }
        let kind = sent.envelope.message_type().unwrap_or_default();
        let mut jams = self.by_type.lock();
        match result {
            Ok(_) => _ = jams.remove(kind),
            Err(error) if error.to_string() == SUBSCRIBER_REFUSED => {
                let jam = jams.entry(kind.into()).or_insert_with(|| Jam {
                    rejected: HashSet::new(),
                    next_trial: Instant::now() + FIRST_TRIAL_AFTER,
                    between_trials: FIRST_TRIAL_AFTER,
                });
                if jam.rejected.len() < MOST_REMEMBERED {
                    jam.rejected.insert(self.hasher.hash_one(sent.envelope.id()));
                }
            }
            Err(_) => {}
        }
    }
}
