//! Renews leases from a thread of Busway's own when the usual renewal is late, as it is while
//! handlers block every thread of the application's runtime.

use std::sync::Arc;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout_at};

use super::{Consumer, Process};
use crate::clock::Clock;
use crate::transport::{Runtime, standby_runtime};

impl<P: Process> Consumer<P> {
    pub(super) fn start_standby(self: &Arc<Self>, chores: &mut JoinSet<()>) {
        // The standby's clock is real, so it cannot judge leases on a test's paused one.
        if Clock::tokio_is_paused() {
            return;
        }
        match standby_runtime() {
            Ok(runtime) => _ = chores.spawn_on(Arc::clone(self).stand_by_forever(), runtime),
            Err(error) => {
                tracing::warn!(%error, "a handler that blocks its thread may lose its lease")
            }
        }
    }

    async fn stand_by_forever(self: Arc<Self>) {
        let lease = self.settings.lease;
        // When the standby took over, and when the leases that it last renewed end.
        let mut on_duty: Option<(Instant, Instant)> = None;
        loop {
            sleep(lease / 8).await;
            let now = Instant::now();
            let (receipts, leased_until) = {
                let holding = self.holding.lock();
                // The usual renewal comes when two thirds of the lease are left.
                if holding.is_empty() || now + lease / 2 < holding.leased_until {
                    continue;
                }
                (holding.receipts(), holding.leased_until)
            };
            let since = on_duty.filter(|(_, until)| *until == leased_until).map_or(now, |it| it.0);
            // A handler that blocks past its timeout cannot be cancelled, so another worker is
            // left to take its message.
            if now >= leased_until || now - since > self.settings.timeout {
                continue;
            }
            let renewal = self.receiver.renew(&receipts, Runtime::Standby);
            if let Ok(Ok(renewal)) = timeout_at(leased_until, renewal).await {
                self.drop_lost(renewal.lost, now);
                on_duty = Some((since, now + lease));
            }
        }
    }
}
