//! Empties an endpoint that is gone.

use std::time::Duration;

use super::Admin;
use crate::backend::deadline::{self, within};
use crate::error::Error;
use crate::priority;
use crate::transport::{BrokerError, Outcome, QueueSpec, Receiver, ReceiverOptions, Settlement};

const LEASE: Duration = Duration::from_secs(30);
const BATCH: usize = 512;
/// How long a queue must bring nothing to count as empty.
const QUIET: Duration = Duration::from_millis(300);

impl Admin {
    /// Ends all of an endpoint's subscriptions, deletes its dead letters and the messages that are
    /// ready for it, and says how many it deleted. A pack counts as one.
    ///
    /// Its queue stays, so a command that is still sent to it, or falls due later, is not lost.
    pub async fn retire(&self, endpoint: &str) -> Result<usize, Error> {
        let (gateway, broker) = (&self.0.gateway, self.0.gateway.broker());
        let queue = self.endpoints().await?.into_iter().find(|queue| queue.name == endpoint);
        let queue =
            queue.ok_or_else(|| Error::BadName(format!("there is no endpoint `{endpoint}`")))?;
        self.declare(&QueueSpec::new(endpoint).unsubscribing(queue.subscribe)).await?;

        let mut deleted = self.dead_letters(endpoint).purge().await?;
        for queue in priority::queues_of(endpoint, &broker.paused().await?) {
            let opened = broker.transport.receiver(&queue, ReceiverOptions::new(LEASE));
            deleted += drain(within(deadline::SETUP, opened).await?).await?;
        }
        if let Some(store) = &gateway.store {
            deleted += drain(store.open_lines(endpoint, LEASE).await?).await?;
        }
        Ok(deleted)
    }
}

async fn drain(receiver: Box<dyn Receiver>) -> Result<usize, BrokerError> {
    receiver.set_window(BATCH);
    let (mut deleted, mut empty_looks) = (0, 0);
    // A wait may bring only the signal that a fetch will find something, so both must be empty.
    while empty_looks < 3 {
        let look = async {
            if empty_looks == 1 {
                receiver.wait(BATCH, QUIET).await
            } else {
                receiver.fetch(BATCH).await
            }
        };
        let taken = within(deadline::CALL, look).await?.into_iter();
        let done = Vec::from_iter(taken.map(|it| Settlement::new(it.receipt, Outcome::Done)));
        if done.is_empty() {
            empty_looks += 1;
            continue;
        }
        within(deadline::CALL, receiver.settle(&done)).await?;
        (deleted, empty_looks) = (deleted + done.len(), 0);
    }
    receiver.set_window(0);
    within(deadline::SETUP, receiver.close()).await.map(|()| deleted)
}
