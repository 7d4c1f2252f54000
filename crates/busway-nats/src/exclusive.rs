//! Keeps a sole reader's messages in the order of their queue.
//!
//! The reader replaces the queue's consumer, and so begins at the oldest unsettled message. It
//! fails as soon as it cannot be sure that it has seen every delivery, and is then opened anew.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use busway_core::transport::BrokerError;

use crate::consumer::Consumer;
use crate::pulled::Pulled;

pub(crate) struct Exclusive {
    /// The description of the consumer that this reader made.
    mark: String,
    seen: AtomicU64,
}

impl Exclusive {
    pub(crate) async fn take_over(consumer: &Consumer) -> Result<Self, BrokerError> {
        let unique = consumer.server.connection.session().await?.client.new_inbox();
        let mark = format!("read in order by {unique}");
        consumer.restart(&mark).await?;
        Ok(Self { mark, seen: AtomicU64::new(0) })
    }

    /// Fails if a delivery before these went astray, or another reader has taken over.
    pub(crate) async fn verify(
        &self,
        consumer: &Consumer,
        pulled: &[Pulled],
    ) -> Result<(), BrokerError> {
        let next = self.seen.load(Relaxed) + 1;
        let has_no_gap = pulled.iter().zip(next..).all(|(one, expected)| one.position == expected);
        if pulled.is_empty() || (has_no_gap && self.is_current(consumer).await?) {
            self.seen.fetch_add(pulled.len() as u64, Relaxed);
            return Ok(());
        }
        Err(BrokerError::unavailable(
            "messages of an ordered queue on NATS went to another reader or were lost on the way, \
             so it must be read again from its oldest",
        ))
    }

    /// Leaves what is unsettled in its place and uncounted, for a reader of either kind.
    pub(crate) async fn leave(&self, consumer: &Consumer) -> Result<(), BrokerError> {
        if self.is_current(consumer).await? {
            consumer.restart("").await?;
        }
        Ok(())
    }

    async fn is_current(&self, consumer: &Consumer) -> Result<bool, BrokerError> {
        Ok(consumer.info().await?.is_some_and(|info| info["config"]["description"] == *self.mark))
    }
}
