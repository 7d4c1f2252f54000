//! Tells the broker how messages ended, in batches.

use std::sync::Arc;

use super::state::Settling;
use super::{Activity, Consumer, Process};
use crate::backend::deadline::{self, Backoff, within};

pub(super) async fn run(consumer: Arc<Consumer<impl Process>>, kind: Settling) {
    let (signal, activity, full_batch) = match kind {
        Settling::Acks => (&consumer.signals.acks, Activity::Ack, 2048),
        Settling::Copies => (&consumer.signals.copies, Activity::Copy, 512),
    };
    let (mut batch, mut max, mut backoff) = (Vec::new(), full_batch, Backoff::new());
    loop {
        consumer.change(|state| state.exchange(kind, &mut batch, max));
        if batch.is_empty() {
            signal.notified().await;
            // Lets the slots that are ready to finish join this batch.
            tokio::task::yield_now().await;
            continue;
        }
        let settled = within(deadline::CALL, consumer.receiver.settle(&batch)).await;
        consumer.note(activity, &settled).await;
        if settled.is_ok() {
            batch.clear();
            (max, backoff) = ((max * 2).min(full_batch), Backoff::new());
            tokio::task::coop::consume_budget().await;
        } else {
            // Halve the batch, so that one settlement that keeps failing does not block the rest.
            max = batch.len().div_ceil(2);
            consumer.signals.check_leases.notify_one();
            backoff.pause().await;
        }
    }
}
