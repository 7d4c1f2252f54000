//! A slot is a task that takes messages from the buffer until it is empty. Quick handlers thus
//! run back to back with no task of their own, and a slow one holds up only its slot.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::poll_immediate;
use tokio::time::Instant;

use super::holding::{Holding, Slot};
use super::{Consumer, Process};
use crate::envelope::Envelope;
use crate::transport::{Delivery, Outcome};

/// How long a slot may keep its thread while handlers finish without ever waiting.
const TIME_SLICE: Duration = Duration::from_micros(500);

impl<P: Process> Consumer<P> {
    /// Opens a slot for each buffered message that no open slot is about to take.
    pub(super) fn open_slots(self: &Arc<Self>, holding: &mut Holding) {
        if holding.isolation.is_none() {
            let wanted = (holding.running + holding.buffer.len()).min(self.most_slots(holding));
            for _ in holding.slots.len()..wanted {
                self.open_slot(holding, None);
            }
        }
    }

    /// Opens a slot, which begins with `first` if that is given.
    pub(super) fn open_slot(self: &Arc<Self>, holding: &mut Holding, first: Option<Delivery>) {
        holding.slots_opened += 1;
        holding.running += usize::from(first.is_some());
        let (id, running) =
            (holding.slots_opened, first.as_ref().map(|first| first.receipt.clone()));
        let first = first.map(|first| Box::new(first.envelope));
        let task = tokio::spawn(Arc::clone(self).run_slot(id, first)).abort_handle();
        holding.slots.insert(id, Slot { task, running, waiting: false });
    }

    async fn run_slot(self: Arc<Self>, id: u64, first: Option<Box<Envelope>>) {
        let _stops_on_panic = StopOnPanic(&self, id);
        let mut slice_began = Instant::now();
        let mut began = slice_began;
        let mut next = match first {
            Some(first) => Some(*first),
            None => self.change(|holding| holding.take_next(id, self.most_slots(holding), began)),
        };
        while let Some(envelope) = next {
            let mut processing = pin!(self.process.process(envelope));
            let outcome = match poll_immediate(processing.as_mut()).await {
                Some(outcome) => outcome,
                None => {
                    self.note_waiting(id);
                    let outcome = processing.await;
                    slice_began = Instant::now();
                    outcome
                }
            };
            let now = Instant::now();
            let slice_is_over = now - slice_began > TIME_SLICE;
            next = self.change(|holding| {
                holding.finish(id, outcome, now - began, now);
                self.open_slots(holding);
                (!slice_is_over)
                    .then(|| holding.take_next(id, self.most_slots(holding), now))
                    .flatten()
            });
            began = now;
            if slice_is_over {
                tokio::task::yield_now().await;
                began = Instant::now();
                slice_began = began;
                next =
                    self.change(|holding| holding.take_next(id, self.most_slots(holding), began));
            }
        }
    }

    /// Handlers that take microseconds run faster in one slot than when threads contend for them.
    fn most_slots(&self, holding: &Holding) -> usize {
        let allowed = self.settings.concurrency + self.process.extra_slots();
        if holding.window.handlers_are_quick() { allowed.min(holding.waiting + 1) } else { allowed }
    }

    fn note_waiting(self: &Arc<Self>, id: u64) {
        self.change(|holding| {
            if let Some(slot) = holding.slots.get_mut(&id) {
                slot.waiting = true;
                holding.waiting += 1;
                self.open_slots(holding);
            }
        });
    }
}

/// Handlers' panics are caught further in. One that gets here, from a tracing subscriber say, stops
/// the worker and leaves its message to be delivered again, and counted.
struct StopOnPanic<'a, P: Process>(&'a Consumer<P>, u64);

impl<P: Process> Drop for StopOnPanic<'_, P> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.change(|holding| {
                holding.vacate(self.1);
                holding.slots.remove(&self.1);
            });
            self.0.signals.slot_panicked.notify_one();
        }
    }
}

impl Holding {
    /// A slot that is no longer listed was cancelled, and its outcome no longer counts.
    fn finish(&mut self, slot: u64, outcome: Outcome, took: Duration, now: Instant) {
        if let Some(receipt) = self.vacate(slot) {
            self.window.count_finished(took, now);
            self.settle(receipt, outcome);
        }
    }

    /// Gives a slot its next message, or closes it.
    fn take_next(&mut self, id: u64, most_slots: usize, now: Instant) -> Option<Envelope> {
        let is_useful = self.slots.len() <= most_slots;
        let slot = self.slots.get_mut(&id)?;
        // After a pause of the whole process, a slot may run before `renew` has seen the lapse.
        if is_useful
            && self.isolation.is_none()
            && now < self.leased_until
            && let Some(next) = self.buffer.pop_front()
        {
            slot.running = Some(next.receipt);
            self.running += 1;
            return Some(next.envelope);
        }
        self.slots.remove(&id);
        None
    }
}
