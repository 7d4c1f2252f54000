//! Keeps a busy saga instance from taking all of an endpoint's connections and slots.
//!
//! A worker's messages for one instance wait for each other here, before they take a connection.
//! Once half of the slots are waiting, further ones go back to the broker until about the time
//! when their turn would have come.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::SagaId;
use crate::envelope::DeadReason;
use crate::error::BoxError;
use crate::failure::{Advice, advise, try_again_soon};

/// How long one message is assumed to hold an instance, until that has been measured.
const FIRST_GUESS: Duration = Duration::from_millis(2);
const SHORTEST_ABSENCE: Duration = Duration::from_millis(50);
/// One slow message inflates the estimate for all later ones. So a message is postponed no longer
/// than its instance has been busy, within these bounds, and again if need be.
const LONGEST_ABSENCE: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(30));

pub(crate) struct SagaTurns {
    most_waiting: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    instances: HashMap<SagaId, Instance>,
    /// How many messages are running or waiting, over all instances.
    present: usize,
}

struct Instance {
    lock: Arc<tokio::sync::Mutex<()>>,
    present: u32,
    busy_since: Instant,
    turn_began: Instant,
    /// A moving average of how long a turn lasts.
    pace: Duration,
    /// When the last message that was sent back will return.
    booked_until: Instant,
}

/// A message's place among those for its instance, which it gives up when dropped.
pub(crate) struct SagaTurn {
    turns: Arc<SagaTurns>,
    id: SagaId,
    lock: Option<OwnedMutexGuard<()>>,
}

impl SagaTurns {
    pub(crate) fn new(concurrency: usize) -> Arc<Self> {
        Arc::new(Self { most_waiting: concurrency.div_ceil(2), state: Mutex::default() })
    }

    pub(crate) async fn take(
        self: &Arc<Self>,
        id: &SagaId,
        stop: &CancellationToken,
    ) -> Result<SagaTurn, BoxError> {
        let lock = self.join(id).map_err(|absence| {
            advise(DeadReason::Failed, Advice::Postpone(absence), "the saga's instance is busy")
        })?;
        let mut turn = SagaTurn { turns: Arc::clone(self), id: id.clone(), lock: None };
        turn.lock = Some(tokio::select! {
            biased;
            lock = lock.lock_owned() => lock,
            () = stop.cancelled() => return Err(try_again_soon("the worker is stopping")),
        });
        if let Some(instance) = self.state.lock().instances.get_mut(id) {
            instance.turn_began = Instant::now();
        }
        Ok(turn)
    }

    /// Returns the lock to wait for, or how long to postpone the message.
    fn join(&self, id: &SagaId) -> Result<Arc<tokio::sync::Mutex<()>>, Duration> {
        let (mut state, now) = (self.state.lock(), Instant::now());
        let is_crowded = state.present - state.instances.len() >= self.most_waiting;
        let instance = state.instances.entry(id.clone()).or_insert_with(|| Instance {
            lock: Arc::default(),
            present: 0,
            busy_since: now,
            turn_began: now,
            pace: FIRST_GUESS,
            booked_until: now,
        });
        if is_crowded && instance.present > 1 {
            // A little early, so that the instance is not left idle.
            let pace = instance.pace.max(now - instance.turn_began) * 3 / 4;
            let booked = instance.booked_until.max(now + pace * instance.present) + pace;
            let longest = (now - instance.busy_since).clamp(LONGEST_ABSENCE.0, LONGEST_ABSENCE.1);
            instance.booked_until = booked.min(now + longest);
            return Err((instance.booked_until - now).max(SHORTEST_ABSENCE));
        }
        instance.present += 1;
        let lock = Arc::clone(&instance.lock);
        state.present += 1;
        Ok(lock)
    }
}

impl Drop for SagaTurn {
    fn drop(&mut self) {
        let mut state = self.turns.state.lock();
        state.present -= 1;
        let Some(instance) = state.instances.get_mut(&self.id) else { return };
        instance.present -= 1;
        if instance.present == 0 {
            state.instances.remove(&self.id);
        } else if self.lock.is_some() {
            instance.pace = (instance.pace * 3 + instance.turn_began.elapsed()) / 4;
        }
    }
}
