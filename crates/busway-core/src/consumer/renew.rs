use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout, timeout_at};

use super::{Activity, Consumer, Process};
use crate::backend::deadline::{self, within};
use crate::transport::{Receipt, Renewal, Runtime};

/// How often to look whether the handlers still keep their pace.
const REVIEW: Duration = Duration::from_secs(1);

impl<P: Process> Consumer<P> {
    /// Renews every lease at once, a third of the way through the oldest, so that one time says
    /// how long all of them last.
    pub(super) async fn renew_forever(self: Arc<Self>) {
        let lease = self.settings.lease;
        let mut not_before = Instant::now();
        loop {
            if self.holding.lock().is_empty() {
                self.rest().await;
                continue;
            }
            let due = || (self.holding.lock().leased_until - lease * 2 / 3).max(not_before);
            let wake_at = due().min(Instant::now() + REVIEW);
            let alarmed = timeout_at(wake_at, self.signals.check_leases.notified()).await.is_ok();
            self.review_pace();
            if (alarmed || Instant::now() >= due()) && !self.renew().await {
                not_before = Instant::now() + lease / 30;
            }
        }
    }

    /// Lingers before it sleeps, so that a trickle of messages need not wake this task for each.
    async fn rest(self: &Arc<Self>) {
        self.status.report(Activity::Renew, None);
        let last_arrival = self.holding.lock().leased_until;
        let linger = (self.settings.lease / 4).min(REVIEW);
        if timeout(linger, self.signals.check_leases.notified()).await.is_ok() {
            // Whatever has arrived meanwhile may have lost its lease.
            self.renew().await;
        }
        let asleep = self.change(|holding| {
            holding.renewal_asleep = holding.is_empty() && holding.leased_until == last_arrival;
            holding.renewal_asleep
        });
        if asleep {
            self.signals.holding.notified().await;
        }
    }

    /// Says whether the broker answered.
    async fn renew(self: &Arc<Self>) -> bool {
        let began = Instant::now();
        let (receipts, leased_until) = {
            let holding = self.holding.lock();
            (holding.receipts(), holding.leased_until)
        };
        if receipts.is_empty() {
            return true;
        }
        if began >= leased_until {
            self.give_up(receipts, began);
            return true;
        }
        // Half of what is left, so that a silent connection leaves time to try a new one.
        let limit = ((leased_until - began) / 2).max(self.settings.lease / 30).min(deadline::CALL);
        let renewed = within(limit, self.receiver.renew(&receipts, Runtime::Application)).await;
        self.note(Activity::Renew, &renewed).await;
        let Ok(Renewal { lost, hold_limit }) = renewed else { return false };
        // Handlers must time out before the broker takes their messages back uncounted.
        self.status.set_longest_attempt(hold_limit.map(|limit| limit / 10 * 9));
        self.give_up(lost, began);
        true
    }

    fn give_up(self: &Arc<Self>, lost: Vec<Receipt>, leased_at: Instant) {
        self.drop_lost(lost, leased_at);
        self.change(|holding| self.open_slots(holding));
    }

    /// Drops the lost messages. All others have been leased since `leased_at` or later.
    pub(super) fn drop_lost(&self, lost: Vec<Receipt>, leased_at: Instant) {
        let lost: HashSet<_> = lost.into_iter().collect();
        let cancelled = self.change(|holding| {
            holding.leased_until = holding.leased_until.max(leased_at + self.settings.lease);
            if lost.is_empty() { 0 } else { holding.release(|r| lost.contains(r)) }
        });
        if cancelled > 0 {
            let queue = self.status.name();
            tracing::warn!(queue, cancelled, "leases were lost, and their handlers are cancelled");
        }
    }
}
