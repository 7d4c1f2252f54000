//! Runs the messages that share a partition key one at a time, and in order.
//!
//! `ingest` moves them from the broker into a grouped list of the store, where each key's messages
//! form a line. A worker then takes the first message of each line.

mod allowance;
mod ingest;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::gateway::Exit;
use crate::send::Sender;
use crate::transport::{
    BrokerError, Delivery, Receipt, Receiver, Renewal, Runtime, Settlement, Successor,
};

pub(crate) use ingest::{Ingester, line_of};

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
        let exit_of =
            |it: &Successor| matches!(it, Successor::Dead { .. }).then_some(Exit::ToBroker);
        self.sender.gateway.settle_lines((&self.queue, &*self.lines), batch, exit_of).await
    }

    async fn close(&self) -> Result<(), BrokerError> {
        self.lines.close().await
    }
}
