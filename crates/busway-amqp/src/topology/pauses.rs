//! Which queues are paused.
//!
//! The list is in the registry, which serves one process at a time and so cannot be polled. Each
//! change first adds a message to a queue of its own, whose length anyone can ask for at once.
//! Afterwards it is announced to the workers, which also look at that length now and then, since
//! earlier versions announce nothing.

use std::time::Duration;

use busway_core::clock::Clock;
use busway_core::envelope::Priority;
use busway_core::transport::BrokerError;
use futures_util::StreamExt;
use lapin::Consumer;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::registry::Registry;
use super::{Topology, if_exists, not_set_up, occupy};
use crate::error::{Explain, is_forbidden};
use crate::names;

const POLL: Duration = Duration::from_secs(5);

/// How soon to listen again after a failure.
const RETRY: Duration = Duration::from_secs(1);

const PATIENCE: Duration = Duration::from_secs(10);

/// How long pausing may take, with its wait for the workers. The core allows ten seconds.
const PAUSING: Duration = Duration::from_secs(8);

/// The list as it was read after the changes had been counted.
#[derive(Clone)]
pub(super) struct Pauses {
    changes: Option<u64>,
    queues: Vec<String>,
}

impl Topology {
    pub(crate) async fn paused(&self) -> Result<Vec<String>, BrokerError> {
        let changes = if_exists(self.ready(names::PAUSES).await)?;
        let known = self.pauses.lock().clone();
        if let Some(known) = known.as_ref().filter(|known| known.changes == changes) {
            return Ok(known.queues.clone());
        }
        if changes.is_none() && !self.exists(names::REGISTRY).await? {
            // If the registry is lost, the queues that were paused stay paused.
            return Ok(known.map(|known| known.queues).unwrap_or_default());
        }
        Ok(Vec::from_iter(self.registry_after(changes).await?.paused))
    }

    pub(crate) async fn set_paused(&self, queue: &str, paused: bool) -> Result<(), BrokerError> {
        let deadline = Instant::now() + PAUSING;
        let change = |registry: &mut Registry| {
            if !paused {
                registry.paused.remove(queue);
            } else if registry.queues.contains_key(queue) {
                registry.paused.insert(queue.into());
            }
        };
        if !self.change_registry(change).await?.queues.contains_key(queue) {
            return Err(not_set_up(&format!("queue '{queue}'")));
        }
        let take_effect = async {
            // A worker that misses this finds the change at its next look.
            let _ = self.publisher.announce(names::PAUSES).await;
            // A priority's queue is listed in order to have workers consume it.
            let stops_workers = paused && Priority::of_queue(queue).0 == Priority::Normal;
            if stops_workers { self.until_let_go(queue).await } else { Ok(()) }
        };
        if timeout_at(deadline, take_effect).await.is_err() && paused {
            tracing::warn!(
                queue,
                "the pause is set, but a consumer has not let go of the queue yet"
            );
        }
        Ok(())
    }

    /// Waits until the queue has no consumer. A cancelled one counts while it holds a message.
    async fn until_let_go(&self, queue: &str) -> Result<(), BrokerError> {
        // A consumer that is being resized is absent for a moment, so one look is not enough.
        let mut quiet_looks = 0;
        while quiet_looks < 3 {
            sleep(Duration::from_millis(20)).await;
            let is_quiet = self.counts(queue).await?.consumer_count() == 0;
            quiet_looks = if is_quiet { quiet_looks + 1 } else { 0 };
        }
        Ok(())
    }

    /// Returns once the paused queues are other than `known`.
    pub(crate) async fn pauses_other_than(&self, known: &[String]) -> Vec<String> {
        self.memory.lock().follows_pauses = true;
        let (mut listener, mut may_listen) = (None, true);
        loop {
            // Listen before reading, so that no change falls between the two.
            if listener.is_none() && may_listen {
                match timeout(PATIENCE, self.listen()).await {
                    Ok(Ok(consumer)) => listener = Some(consumer),
                    Ok(Err(error)) => may_listen = !is_forbidden(&error),
                    Err(_) => {}
                }
            }
            if let Ok(Ok(paused)) = timeout(PATIENCE, self.paused()).await
                && paused != known
            {
                return paused;
            }
            let Some(consumer) = &mut listener else {
                sleep(if may_listen { RETRY } else { POLL }).await;
                continue;
            };
            match timeout(POLL, consumer.next()).await {
                Ok(Some(Ok(_))) => self.doubt_pauses(),
                Ok(_) => listener = None,
                Err(_) => {}
            }
        }
    }

    /// Invalidates the cached list, since a policy can shrink the queue that counts the changes.
    fn doubt_pauses(&self) {
        if let Some(known) = &mut *self.pauses.lock() {
            known.changes = Some(u64::MAX);
        }
    }

    async fn listen(&self) -> Result<Consumer, BrokerError> {
        let channel = self.connections.channel().await?;
        let queue = names::listener(Clock::system().new_id());
        let listening = async {
            let consumer = occupy(&channel, &queue).await?;
            let (exchange, key) = (names::EVENTS.into(), names::PAUSES.into());
            let (options, arguments) = Default::default();
            channel.queue_bind(queue.as_str().into(), exchange, key, options, arguments).await?;
            Ok(consumer)
        };
        listening.await.could_not("listen for pauses")
    }

    /// Reads the registry, and remembers its pauses until they change.
    pub(super) async fn registry_with_pauses(&self) -> Result<Registry, BrokerError> {
        self.registry_after(if_exists(self.ready(names::PAUSES).await)?).await
    }

    async fn registry_after(&self, changes: Option<u64>) -> Result<Registry, BrokerError> {
        let registry = self.registry().await?;
        let queues = registry.paused.iter().cloned().collect();
        *self.pauses.lock() = Some(Pauses { changes, queues });
        Ok(registry)
    }
}
