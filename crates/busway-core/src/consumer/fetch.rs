use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::join_all;
use tokio::time::Instant;

use super::{Activity, Consumer, Process};
use crate::backend::deadline::{self, Backoff, within};
use crate::transport::{BrokerError, Delivery, Outcome, is_full};

/// What a call on the receiver found.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Found {
    /// There may be more, so fetch again at once.
    More,
    /// Nothing more is due.
    NoMore,
    Failure,
}

impl<P: Process> Consumer<P> {
    pub(super) async fn fetch_until_stopped(self: Arc<Self>) {
        let (mut found, mut backoff) = (Found::More, Backoff::new());
        while !self.stop.is_cancelled() {
            found = match found {
                Found::More => self.drain().await,
                Found::NoMore => self.wait().await,
                Found::Failure => {
                    self.stop.run_until_cancelled(backoff.pause()).await;
                    self.fetch().await
                }
            };
            if found == Found::Failure {
                self.signals.check_leases.notify_one();
            } else if found == Found::NoMore {
                backoff = Backoff::new();
            }
        }
    }

    /// Fetches until a batch comes back short, with several fetches in flight once one was full.
    async fn drain(self: &Arc<Self>) -> Found {
        let first = self.fetch().await;
        if first != Found::More || self.settings.fetches_in_flight == 1 {
            return first;
        }
        let backlog = AtomicBool::new(true);
        let lane = async || {
            let mut found = Found::More;
            while found == Found::More && backlog.load(Ordering::Relaxed) {
                found = self.fetch().await;
            }
            backlog.store(false, Ordering::Relaxed);
            found
        };
        let lanes = join_all((0..self.settings.fetches_in_flight).map(|_| lane())).await;
        let worst = [Found::Failure, Found::More].into_iter().find(|found| lanes.contains(found));
        worst.unwrap_or(Found::NoMore)
    }

    /// A fetch is never cancelled, since what it had taken would be stranded for a lease.
    async fn fetch(self: &Arc<Self>) -> Found {
        let Some(max) = self.reserve_room().await else { return Found::NoMore };
        let fetched = within(deadline::CALL, self.receiver.fetch(max)).await;
        self.admit(max, fetched).await
    }

    async fn wait(self: &Arc<Self>) -> Found {
        let Some(max) = self.reserve_room().await else { return Found::NoMore };
        let poll = self.settings.poll;
        let waiting = within(poll + deadline::CALL, self.receiver.wait(max, poll));
        let handed = self.stop.run_until_cancelled(waiting).await.unwrap_or(Ok(Vec::new()));
        let only_a_signal = handed.as_ref().is_ok_and(Vec::is_empty);
        let found = self.admit(max, handed).await;
        if only_a_signal {
            return Found::More;
        }
        // An idle worker's message should reach its handler before we set up the next wait.
        tokio::task::yield_now().await;
        found
    }

    /// Waits for room, and says how many messages to ask for. `None` means that we are stopping.
    async fn reserve_room(&self) -> Option<usize> {
        // A transport that always answers at once must not keep this thread from other tasks.
        tokio::task::coop::consume_budget().await;
        let room = self.until(|holding| {
            if holding.stopping {
                return Some(None);
            }

            holding.window.advance(Instant::now());
            let room = holding.room(self.settings.batch)?;
            holding.requested += room;
            // Under the lock, so that it cannot follow the zero that stopping sets.
            self.receiver.set_window(holding.wanted());
            Some(Some(room))
        });
        room.await
    }

    async fn admit(
        self: &Arc<Self>,
        requested: usize,
        fetched: Result<Vec<Delivery>, BrokerError>,
    ) -> Found {
        self.note(Activity::Fetch, &fetched).await;
        let found = match &fetched {
            Ok(deliveries) if is_full(deliveries, requested) => Found::More,
            Ok(_) => Found::NoMore,
            Err(_) => Found::Failure,
        };
        let mut deliveries = fetched.unwrap_or_default();
        let (count, bytes) = (deliveries.len(), deliveries.iter().map(|d| d.envelope.size()).sum());
        let suspects = self.take_suspects(&mut deliveries);

        let renewal_asleep = self.change(|holding| {
            holding.requested -= requested;
            if count == 0 {
                return false;
            }
            if holding.is_empty() {
                holding.leased_until = Instant::now() + self.settings.lease;
            }
            holding.window.weigh(count, bytes);
            holding.buffer.extend(deliveries);
            self.admit_suspects(holding, suspects);
            holding.release_unwanted();
            self.open_slots(holding);
            std::mem::take(&mut holding.renewal_asleep)
        });
        if renewal_asleep {
            self.signals.holding.notify_one();
        }
        found
    }

    /// Where quick handlers have turned slow, opens slots for what was buffered for them, and hands
    /// back the rest.
    pub(super) fn review_pace(self: &Arc<Self>) {
        self.change(|holding| {
            holding.window.doubt_quickness();
            self.open_slots(holding);
            holding.window.advance(Instant::now());
            let keep = holding.window.size().saturating_sub(holding.running);
            if holding.buffer.len() > keep + holding.window.buffer() {
                self.receiver.set_window(holding.wanted());
                for surplus in holding.buffer.split_off(keep) {
                    holding.settle(surplus.receipt, Outcome::Release);
                }
            }
        });
    }
}
