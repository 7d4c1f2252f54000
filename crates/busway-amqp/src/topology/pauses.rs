//! Which queues are paused.
//!
//! The list is in the registry, which serves one process at a time and so cannot be polled. Each
//! change first adds a message to a queue of its own, whose length anyone can ask for at once.

use busway_core::transport::BrokerError;

use super::registry::Registry;
use super::{Topology, not_set_up};
use crate::names;

/// The list as it was read after the changes had been counted.
#[derive(Clone)]
pub(super) struct Pauses {
    changes: Option<u64>,
    queues: Vec<String>,
}

impl Topology {
    pub(crate) async fn paused(&self) -> Result<Vec<String>, BrokerError> {
        let changes = self.ready_if_exists(names::PAUSES).await?;
        let known = self.pauses.lock().clone();
        if let Some(known) = known.filter(|known| known.changes == changes) {
            return Ok(known.queues);
        }
        if changes.is_none() && !self.exists(names::REGISTRY).await? {
            return Ok(Vec::new());
        }
        Ok(Vec::from_iter(self.registry_after(changes).await?.paused))
    }

    pub(crate) async fn set_paused(&self, queue: &str, paused: bool) -> Result<(), BrokerError> {
        let change = |registry: &mut Registry| {
            if !paused {
                registry.paused.remove(queue);
            } else if registry.queues.contains_key(queue) {
                registry.paused.insert(queue.into());
            }
        };
        if self.change_registry(change).await?.queues.contains_key(queue) {
            Ok(())
        } else {
            Err(not_set_up(&format!("queue '{queue}'")))
        }
    }

    /// Reads the registry, and remembers its pauses until `changes` no longer holds.
    pub(super) async fn registry_after(
        &self,
        changes: Option<u64>,
    ) -> Result<Registry, BrokerError> {
        let registry = self.registry().await?;
        let queues = registry.paused.iter().cloned().collect();
        *self.pauses.lock() = Some(Pauses { changes, queues });
        Ok(registry)
    }
}
