//! Fetches while there is room, and waits when the queue is empty.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::join_all;
use tokio::time::Instant;

use super::{Activity, Consumer, Process, crashes, slots};
use crate::backend::deadline::{self, Backoff, within};
use crate::transport::{BrokerError, Delivery, is_full};

/// What a call on the receiver found.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Found {
    /// There may be more, so fetch again at once.
    More,
    /// Nothing more is due.
    NoMore,
    Failure,
}

pub(super) async fn run(consumer: Arc<Consumer<impl Process>>) {
    let (mut found, mut backoff) = (Found::More, Backoff::new());
    while !consumer.stop.is_cancelled() {
        found = match found {
            Found::More => drain(&consumer).await,
            Found::NoMore => wait(&consumer).await,
            Found::Failure => {
                consumer.stop.run_until_cancelled(backoff.pause()).await;
                fetch(&consumer).await
            }
        };
        if found == Found::Failure {
            consumer.signals.check_leases.notify_one();
        } else if found == Found::NoMore {
            backoff = Backoff::new();
        }
    }
}

/// Fetches until a batch comes back short, with several fetches in flight once one was full.
async fn drain(consumer: &Arc<Consumer<impl Process>>) -> Found {
    let (first, in_flight) = (fetch(consumer).await, consumer.settings.fetches_in_flight);
    if first != Found::More || in_flight == 1 {
        return first;
    }
    let backlog = AtomicBool::new(true);
    let keep_fetching = async || {
        let mut found = Found::More;
        while found == Found::More && backlog.load(Ordering::Relaxed) {
            found = fetch(consumer).await;
        }
        backlog.store(false, Ordering::Relaxed);
        found
    };
    let ends = join_all((0..in_flight).map(|_| keep_fetching())).await;
    let worst = [Found::Failure, Found::More].into_iter().find(|found| ends.contains(found));
    worst.unwrap_or(Found::NoMore)
}

/// A fetch is never cancelled, since what it had taken would be stranded for a lease.
async fn fetch(consumer: &Arc<Consumer<impl Process>>) -> Found {
    let Some(max) = reserve(consumer).await else { return Found::NoMore };
    let fetched = within(deadline::CALL, consumer.receiver.fetch(max)).await;
    admit(consumer, max, fetched).await
}

async fn wait(consumer: &Arc<Consumer<impl Process>>) -> Found {
    let Some(max) = reserve(consumer).await else { return Found::NoMore };
    let poll = consumer.settings.poll;
    let waiting = within(poll + deadline::CALL, consumer.receiver.wait(max, poll));
    let handed = consumer.stop.run_until_cancelled(waiting).await.unwrap_or(Ok(Vec::new()));
    let only_a_signal = handed.as_ref().is_ok_and(Vec::is_empty);
    let found = admit(consumer, max, handed).await;
    if only_a_signal {
        return Found::More;
    }
    // An idle worker's message should reach its handler before we set up the next wait.
    tokio::task::yield_now().await;
    found
}

/// Waits for room, and says how many messages to ask for. `None` means that we are stopping.
async fn reserve(consumer: &Consumer<impl Process>) -> Option<usize> {
    // A transport that always answers at once must not keep this thread from other tasks.
    tokio::task::coop::consume_budget().await;
    let room = consumer.until(|state| match state.brakes().stopping {
        true => Some(None),
        false => state.reserve(Instant::now()).map(Some),
    });
    room.await
}

async fn admit(
    consumer: &Arc<Consumer<impl Process>>,
    requested: usize,
    fetched: Result<Vec<Delivery>, BrokerError>,
) -> Found {
    consumer.note(Activity::Fetch, &fetched).await;
    let found = match &fetched {
        Ok(deliveries) if is_full(deliveries, requested) => Found::More,
        Ok(_) => Found::NoMore,
        Err(_) => Found::Failure,
    };
    let mut deliveries = fetched.unwrap_or_default();
    let bytes = deliveries.iter().map(|delivery| delivery.envelope.size()).sum();
    let (counts, isolates) =
        (consumer.process.counts_crashes(), consumer.settings.isolation.is_some());
    let is_suspect = |it: &mut _| counts && crashes::count(it) >= crashes::TO_SUSPECT && isolates;
    let suspects = Vec::from_iter(deliveries.extract_if(.., is_suspect));
    if suspects.iter().any(|suspect| suspect.redeliveries == 0) {
        Box::pin(settle_originals(consumer)).await;
    }
    consumer.change(|state| {
        state.admit(requested, (deliveries, suspects), bytes);
        slots::open_lacking(consumer, state);
    });
    found
}

/// Some brokers deliver a copy before they hear that its original is done. A suspect that killed the
/// process in between would leave two killers in the queue, so it waits for that news to arrive.
async fn settle_originals(consumer: &Consumer<impl Process>) {
    let settled = async {
        consumer.until(|state| (state.copies() == 0).then_some(())).await;
        consumer.receiver.flush().await
    };
    // What was just fetched is not being renewed yet. If the broker is failing, the next call says so.
    let _ = tokio::time::timeout(consumer.settings.lease / 3, settled).await;
}
