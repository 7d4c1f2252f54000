//! Renews leases from a thread of Busway's own when the usual renewal is late, as it is while
//! handlers block every thread of the application's runtime.

use std::sync::Arc;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout_at};

use super::{Consumer, Process, renew};
use crate::clock::Clock;
use crate::transport::{Runtime, standby_runtime};

pub(super) fn start(consumer: &Arc<Consumer<impl Process>>, chores: &mut JoinSet<()>) {
    // The standby's clock is real, so it cannot judge leases on a test's paused one.
    if Clock::tokio_is_paused() {
        return;
    }
    match standby_runtime() {
        Ok(runtime) => _ = chores.spawn_on(run(Arc::clone(consumer)), runtime),
        Err(error) => tracing::warn!(%error, "a handler that blocks its thread may lose its lease"),
    }
}

async fn run(consumer: Arc<Consumer<impl Process>>) {
    let lease = consumer.settings.lease;
    // When the standby took over, and when the leases that it last renewed end.
    let mut on_duty: Option<(Instant, Instant)> = None;
    loop {
        sleep(lease / 8).await;
        let now = Instant::now();
        // The usual renewal comes when two thirds of the lease are left.
        if now + lease / 2 < consumer.state.lock().leased_until() {
            continue;
        }
        let (receipts, leased_until) = renew::held(&consumer);
        let since = on_duty.filter(|(_, until)| *until == leased_until).map_or(now, |it| it.0);
        // A handler that blocks past its timeout cannot be cancelled, so another worker is left to
        // take its message.
        if receipts.is_empty() || now >= leased_until || now - since > consumer.settings.timeout {
            continue;
        }
        let renewal = consumer.receiver.renew(&receipts, Runtime::Standby);
        if let Ok(Ok(renewal)) = timeout_at(leased_until, renewal).await {
            renew::drop_lost(&consumer, renewal.lost, now);
            on_duty = Some((since, now + lease));
        }
    }
}
