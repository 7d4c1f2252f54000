//! Runs the messages that share a partition key one at a time, and in order.
//!
//! `sending` keeps their order on the way to the broker, and `ingest` moves them from there into
//! the store, which has a line for each key. A worker then takes the first message of each line.

mod allowance;
mod ingest;
mod sending;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::gateway::{send_singly, stand_in};
use crate::send::Sender;
use crate::transport::{BrokerError, Delivery, Outcome, Receipt, Receiver, Settlement, Successor};

pub(crate) use ingest::Ingester;
pub(crate) use sending::repeats_a_key;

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

    async fn renew(&self, receipts: &[Receipt]) -> Result<Vec<Receipt>, BrokerError> {
        self.lines.renew(receipts).await
    }

    async fn renew_on_standby(&self, receipts: &[Receipt]) -> Result<Vec<Receipt>, BrokerError> {
        self.lines.renew_on_standby(receipts).await
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        let dying: Vec<_> =
            batch.iter().filter(|s| has_dead(&s.outcome)).map(|s| s.receipt).collect();
        if dying.is_empty() {
            return self.lines.settle(batch).await;
        }
        // A send is not fenced, so this is what keeps a worker that lost its lease from it.
        let lost = BTreeSet::from_iter(self.lines.renew(&dying).await?);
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
