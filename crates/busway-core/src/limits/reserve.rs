//! What a worker keeps in hand for keys that are far from their limits, which saves it a round trip
//! to the store for each attempt.
//!
//! The records count all of it as used, so it cannot let a limit be passed. Only a small part of a
//! limit is ever kept, and only briefly, so little is missing when another worker needs the rest.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use super::Limiter;
use super::concurrency::Permit;
use super::rate::Block;
use crate::gateway::ledger::Micros;

/// The longest time for which a worker goes by one answer of the store.
pub(super) const KEPT_FOR: Duration = Duration::from_secs(1);

/// Each map is by the name of the record.
#[derive(Default)]
pub(super) struct Reserve {
    /// Until when each circuit is taken to be closed, with no failure since its last success.
    pub(super) healthy: HashMap<String, Micros>,
    pub(super) permits: HashMap<String, Vec<Permit>>,
    pub(super) starts: HashMap<String, Block>,
    has_sweeper: bool,
}

impl Reserve {
    /// Forgets what has been kept long enough, and returns the permits among it.
    fn sweep(&mut self, now: Micros) -> Vec<(String, Permit)> {
        let mut stale = Vec::new();
        self.healthy.retain(|_, until| *until > now);
        self.starts.retain(|_, block| block.lasts_past(now));
        self.permits.retain(|record, permits| {
            let over = permits.extract_if(.., |permit| permit.reusable_until <= now);
            stale.extend(over.map(|permit| (record.clone(), permit)));
            !permits.is_empty()
        });
        if self.healthy.is_empty() && self.starts.is_empty() && self.permits.is_empty() {
            *self = Self::default();
        }
        stale
    }
}

impl Limiter {
    /// Adds to the reserve, and sees to it that what is not used is given back.
    pub(super) fn keep(self: &Arc<Self>, add: impl FnOnce(&mut Reserve)) {
        let mut reserve = self.reserve.lock();
        add(&mut reserve);
        if !std::mem::replace(&mut reserve.has_sweeper, true) {
            tokio::spawn(Arc::clone(self).sweep_until_empty());
        }
    }

    async fn sweep_until_empty(self: Arc<Self>) {
        let mut goes_on = true;
        while goes_on {
            tokio::time::sleep(KEPT_FOR / 2).await;
            let stale = {
                let mut reserve = self.reserve.lock();
                let stale = reserve.sweep(self.now());
                goes_on = reserve.has_sweeper;
                stale
            };
            join_all(stale.iter().map(|(record, it)| self.free_permit(record, it.owner, false)))
                .await;
        }
    }
}
