//! Runs the messages that share a partition key one at a time, and in order.
//!
//! `ingest` moves them from the broker into a grouped list of the store, where each key's messages
//! form a line. A worker then takes the first message of each line.

mod allowance;
mod ingest;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::gateway::{send_singly, stand_in};
use crate::send::Sender;
use crate::transport::{
    BrokerError, Delivery, Outcome, Receipt, Receiver, Renewal, Runtime, Settlement, Successor,
};

pub(crate) use ingest::Ingester;

/// An ordered endpoint's lines in the store, whose dead letters go to the broker like any others.
pub(crate) struct Ordered {
    pub(crate) lines: Box<dyn Receiver>,
    pub(crate) queue: String,
    pub(crate) sender: Arc<Sender>,
}

#[async_trait]
impl Receiver for Ordered {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        self.lines.fetch(max).await
    }

    async fn wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        self.lines.wait(max, poll).await
    }

    async fn renew(&self, receipts: &[Receipt], on: Runtime) -> Result<Renewal, BrokerError> {
        self.lines.renew(receipts, on).await
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        let dying: Vec<_> =
            batch.iter().filter(|s| has_dead(&s.outcome)).map(|s| s.receipt.clone()).collect();
        if dying.is_empty() {
            return self.lines.settle(batch).await;
        }
        // A send does not check the lease, so renew first and skip the messages that were lost.
        let lost = BTreeSet::from_iter(self.lines.renew(&dying, Runtime::Application).await?.lost);
        let (mut letters, mut rest) = (Vec::new(), batch.to_vec());
        rest.retain(|settlement| !lost.contains(&settlement.receipt));
        for settlement in &mut rest {
            let Outcome::Replace { original, successors } = &mut settlement.outcome else {
                continue;
            };
            let dead = successors.extract_if(.., |successor| is_dead(successor));
            letters.extend(dead.map(|letter| stand_in(&self.queue, original, &letter)));
            if successors.is_empty() {
                settlement.outcome = Outcome::Done;
            }
        }
        send_singly(&self.sender.gateway, letters).await?;
        self.lines.settle(&rest).await
    }

    async fn close(&self) -> Result<(), BrokerError> {
        self.lines.close().await
    }
}

fn has_dead(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Replace { successors, .. } if successors.iter().any(is_dead))
}

fn is_dead(successor: &Successor) -> bool {
    matches!(successor, Successor::Dead { .. })
}
