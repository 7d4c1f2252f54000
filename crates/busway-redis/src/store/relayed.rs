//! The messages that this process is relaying from a waiting list.
//!
//! A server may be full because of that very list. If it is also the broker, it must accept these
//! messages into their queues, although they look like new work.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use busway_core::async_trait;
use busway_core::transport::{
    BrokerError, Delivery, Receipt, Receiver, Renewal, Runtime, Settlement,
};
use parking_lot::Mutex;

use crate::receiver::RedisReceiver;

/// The id of each message that a relay holds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Relayed(Arc<Mutex<HashMap<Receipt, Box<str>>>>);

impl Relayed {
    pub(crate) fn ids(&self) -> HashSet<Box<str>> {
        self.0.lock().values().cloned().collect()
    }

    fn note(&self, deliveries: Vec<Delivery>) -> Vec<Delivery> {
        let ids =
            deliveries.iter().filter_map(|it| Some((it.receipt.clone(), it.envelope.id()?.into())));
        self.0.lock().extend(ids);
        deliveries
    }
}

/// A waiting list's receiver, which keeps a [`Relayed`] up to date.
pub(super) struct RelayReceiver {
    pub(super) list: RedisReceiver,
    pub(super) relayed: Relayed,
}

#[async_trait]
impl Receiver for RelayReceiver {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        Ok(self.relayed.note(self.list.fetch(max).await?))
    }

    async fn wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        Ok(self.relayed.note(self.list.wait(max, poll).await?))
    }

    async fn renew(&self, receipts: &[Receipt], on: Runtime) -> Result<Renewal, BrokerError> {
        self.list.renew(receipts, on).await
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        {
            let mut relayed = self.relayed.0.lock();
            batch.iter().for_each(|settlement| _ = relayed.remove(&settlement.receipt));
        }
        self.list.settle(batch).await
    }

    async fn close(&self) -> Result<(), BrokerError> {
        self.list.close().await
    }
}
