//! What a worker looks after while it runs.
//!
//! A send or a fetch notices that its own queue is gone. But nobody sends to a level in the middle
//! of the cascade, or waits on the registry, so those are looked at from time to time.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use busway_core::transport::BrokerError;
use tokio::time::{sleep, timeout};

use super::{Topology, if_exists, layout, looks_empty};
use crate::names;

const ROUND: Duration = Duration::from_secs(5);

/// Only one round in this many checks every queue, since there are dozens.
const ROUNDS_BETWEEN_SURVEYS: u64 = 6;

const PATIENCE: Duration = Duration::from_secs(60);

impl Topology {
    pub(crate) async fn keep_up(&self) -> Infallible {
        let mut reported = BTreeSet::new();
        let mut round = 0;
        loop {
            sleep(ROUND).await;
            round += 1;
            let chores = async {
                let is_survey = round % ROUNDS_BETWEEN_SURVEYS == 0;
                self.mend(is_survey).await?;
                // The first two rounds check the canaries that this start has just published.
                if is_survey || round <= 2 { self.harmful_policies().await } else { Ok(Vec::new()) }
            };
            match timeout(PATIENCE, chores).await {
                Ok(Ok(risks)) => {
                    let fresh = risks.into_iter().filter(|risk| reported.insert(risk.clone()));
                    fresh.for_each(|risk| tracing::warn!("{risk}"));
                }
                // The consumers report an outage.
                Ok(Err(error)) => tracing::debug!(%error, "could not look after Busway's queues"),
                Err(_) => {}
            }
        }
    }

    async fn mend(&self, is_survey: bool) -> Result<(), BrokerError> {
        let registry = if_exists(self.counts(names::REGISTRY).await)?;
        if is_survey || registry.is_none() {
            self.restore_queues().await?;
        }
        if registry.as_ref().is_some_and(looks_empty) {
            // Reading it puts back what this process remembers.
            self.registry().await?;
        }
        if self.created.get().is_some() && if_exists(self.ready(names::DISCARD).await)? > Some(0) {
            self.bypass_discard().await?;
        }
        Ok(())
    }

    async fn restore_queues(&self) -> Result<(), BrokerError> {
        let Some(created) = self.created.get() else { return Ok(()) };
        let mut queues = layout::shared(self.delays);
        queues.extend(layout::sorting());
        queues.retain(|part| part.queue_name().is_some());
        if !self.has_all(&queues).await? {
            self.create_shared().await?;
            tracing::error!(
                "some of Busway's queues on RabbitMQ were deleted with whatever they held, and are \
                 declared again: keep any policy with `expires` off them"
            );
        }
        let endpoints = created.endpoints.lock().clone();
        for endpoint in endpoints {
            let mut parts = vec![layout::dead_letters(&endpoint)];
            parts.extend(layout::command_buffer(&endpoint));
            // If the endpoint's own queue is gone too, it may have been removed on purpose.
            if !self.has_all(&parts).await? && self.exists(&endpoint).await? {
                self.create_missing(&parts).await?;
            }
        }
        Ok(())
    }
}
