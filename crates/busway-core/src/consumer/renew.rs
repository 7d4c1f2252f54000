//! Renews all leases together, once a third of the oldest has passed. A single deadline therefore
//! covers all of them.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout, timeout_at};

use super::{Activity, Consumer, Process, slots};
use crate::backend::deadline::{self, within};
use crate::transport::{Receipt, Renewal, Runtime};

/// How often to check whether the handlers have slowed down.
const REVIEW: Duration = Duration::from_secs(1);

pub(super) async fn run(consumer: Arc<Consumer<impl Process>>) {
    let (lease, mut not_before) = (consumer.settings.lease, Instant::now());
    loop {
        if consumer.state.lock().is_empty() {
            rest(&consumer).await;
            continue;
        }
        let due = || (consumer.state.lock().leased_until() - lease * 2 / 3).max(not_before);
        let wake_at = due().min(Instant::now() + REVIEW);
        let alarmed = timeout_at(wake_at, consumer.signals.check_leases.notified()).await.is_ok();
        consumer.change(|state| {
            state.review_pace(Instant::now());
            slots::open_lacking(&consumer, state);
        });
        if (alarmed || Instant::now() >= due()) && !renew(&consumer).await {
            not_before = Instant::now() + lease / 30;
        }
    }
}

/// Waits a little before sleeping, so that a trickle of messages does not wake this task for each.
async fn rest(consumer: &Arc<Consumer<impl Process>>) {
    consumer.status.report(Activity::Renew, None);
    let seen = consumer.state.lock().leased_until();
    let linger = (consumer.settings.lease / 4).min(REVIEW);
    if timeout(linger, consumer.signals.check_leases.notified()).await.is_ok() {
        // Whatever has arrived meanwhile may have lost its lease.
        renew(consumer).await;
    }
    if consumer.change(|state| state.let_renewal_sleep(seen)) {
        consumer.signals.renewal.notified().await;
    }
}

/// Says whether the broker answered.
async fn renew(consumer: &Arc<Consumer<impl Process>>) -> bool {
    let began = Instant::now();
    let (receipts, leased_until) = held(consumer);
    if receipts.is_empty() {
        return true;
    }
    let lost = if began >= leased_until {
        receipts
    } else {
        // Wait half of the remaining lease, to leave time for a new connection if this one hangs.
        let limit = ((leased_until - began) / 2).max(consumer.settings.lease / 30);
        let renewal = consumer.receiver.renew(&receipts, Runtime::Application);
        let renewed = within(limit.min(deadline::CALL), renewal).await;
        consumer.note(Activity::Renew, &renewed).await;
        let Ok(Renewal { lost, hold_limit }) = renewed else { return false };
        // Handlers must time out before the broker takes their messages back uncounted.
        consumer.status.set_longest_attempt(hold_limit.map(|limit| limit / 10 * 9));
        lost
    };
    drop_lost(consumer, lost, began);
    consumer.change(|state| slots::open_lacking(consumer, state));
    true
}

/// Every receipt that the consumer holds, and when the first of their leases may end.
pub(super) fn held(consumer: &Consumer<impl Process>) -> (Vec<Receipt>, Instant) {
    let state = consumer.state.lock();
    (state.receipts(), state.leased_until())
}

/// Drops the messages whose leases a renewal found lost. `began` is when that renewal started.
pub(super) fn drop_lost(consumer: &Consumer<impl Process>, lost: Vec<Receipt>, began: Instant) {
    let lost = lost.into_iter().collect();
    if let cancelled @ 1.. = consumer.change(|state| state.renewed(began, &lost)) {
        let queue = consumer.status.name();
        tracing::warn!(queue, cancelled, "leases were lost, and their handlers are cancelled");
    }
}
