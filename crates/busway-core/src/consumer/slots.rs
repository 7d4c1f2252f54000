//! A slot is a task that takes messages from the buffer until it is empty. Quick handlers thus
//! run back to back with no task of their own, and a slow one holds up only its slot.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::poll_immediate;
use tokio::time::Instant;

use super::state::State;
use super::{Consumer, Process};
use crate::envelope::Envelope;
use crate::transport::Delivery;

/// How long a slot may keep its thread while handlers finish without ever waiting.
const TIME_SLICE: Duration = Duration::from_micros(500);

pub(super) fn open_lacking(consumer: &Arc<Consumer<impl Process>>, state: &mut State) {
    for _ in 0..state.slots_lacking(consumer.process.extra_slots()) {
        open(consumer, state, None);
    }
}

pub(super) fn open(
    consumer: &Arc<Consumer<impl Process>>,
    state: &mut State,
    first: Option<Delivery>,
) {
    state.open_slot(first, |id, first| {
        tokio::spawn(run(Arc::clone(consumer), id, first.map(Box::new))).abort_handle()
    });
}

async fn run(consumer: Arc<Consumer<impl Process>>, id: u64, first: Option<Box<Envelope>>) {
    let _stops_on_panic = StopOnPanic(&consumer, id);
    let start_next =
        |state: &mut State, now| state.start_next(id, consumer.process.extra_slots(), now);
    let mut slice_began = Instant::now();
    let mut began = slice_began;
    let mut next =
        first.map(|first| *first).or_else(|| consumer.change(|it| start_next(it, began)));
    while let Some(envelope) = next {
        let mut processing = pin!(consumer.process.process(envelope));
        let outcome = match poll_immediate(processing.as_mut()).await {
            Some(outcome) => outcome,
            None => {
                consumer.change(|state| {
                    state.note_waiting(id);
                    open_lacking(&consumer, state);
                });
                let outcome = processing.await;
                slice_began = Instant::now();
                outcome
            }
        };
        let now = Instant::now();
        let slice_is_over = now - slice_began > TIME_SLICE;
        next = consumer.change(|state| {
            state.finish(id, outcome, now - began, now);
            open_lacking(&consumer, state);
            if slice_is_over { None } else { start_next(state, now) }
        });
        began = now;
        if slice_is_over {
            tokio::task::yield_now().await;
            began = Instant::now();
            slice_began = began;
            next = consumer.change(|state| start_next(state, began));
        }
    }
}

/// Handlers' panics are caught further in. One that gets here, from a tracing subscriber say, stops
/// the worker and leaves its message to be delivered again, and counted.
struct StopOnPanic<'a, P: Process>(&'a Consumer<P>, u64);

impl<P: Process> Drop for StopOnPanic<'_, P> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.change(|state| state.abandon(self.1));
            self.0.signals.slot_panicked.notify_one();
        }
    }
}
