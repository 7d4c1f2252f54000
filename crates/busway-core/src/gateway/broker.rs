use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use metrics::counter;
use parking_lot::RwLock;

use super::coalesce::Batched;
use crate::transport::deadline::{self, within};
use crate::transport::{
    Accepted, BrokerError, BrokerErrorKind, Destination, Outgoing, QueueSpec, Setup, Transport,
};

/// A transport, with the record of which queues are known to exist.
pub(crate) struct Broker {
    pub(crate) transport: Arc<dyn Transport>,
    setup: Setup,
    packing: bool,
    declared: RwLock<HashSet<String>>,
}

impl Broker {
    pub(crate) fn new(transport: Arc<dyn Transport>, setup: Setup, packing: bool) -> Self {
        Self { transport, setup, packing, declared: RwLock::default() }
    }

    pub(crate) async fn declare(&self, queue: &QueueSpec) -> Result<(), BrokerError> {
        within(deadline::SETUP, self.transport.declare(queue, self.setup)).await?;
        self.declared.write().insert(queue.name.clone());
        Ok(())
    }

    /// Declares a queue unless this bus already has, so that a command can wait for an endpoint
    /// that has never run.
    pub(crate) async fn ensure(&self, queue: &str) -> Result<(), BrokerError> {
        if self.declared.read().contains(queue) {
            return Ok(());
        }
        self.declare(&QueueSpec::new(queue)).await
    }

    pub(crate) fn forget_declarations(&self) {
        self.declared.write().clear();
    }

    /// Creates what all queues share, after some of the broker's state has gone missing.
    pub(crate) async fn prepare_again(&self) -> Result<(), BrokerError> {
        self.forget_declarations();
        within(deadline::SETUP, self.transport.prepare(self.setup)).await
    }

    fn first_undeclared<'a>(&self, batch: &'a [Outgoing]) -> Option<&'a str> {
        let declared = self.declared.read();
        let mut previous = None;
        let changes = batch.iter().filter_map(queue_of).filter(|&q| previous.replace(q) != Some(q));
        changes.into_iter().find(|queue| !declared.contains(*queue))
    }

    /// Fails what is for `queue`, and sends the rest.
    async fn send_without(&self, queue: &str, error: BrokerError, batch: &[Outgoing]) -> Results {
        // Nothing was sent to it, whatever became of the declaration.
        let error = match self.setup {
            Setup::Verify if error.kind() == BrokerErrorKind::Missing => {
                BrokerError::refused(error)
            }
            _ => BrokerError::unavailable(error),
        };
        let is_for_another = |outgoing: &&Outgoing| queue_of(outgoing) != Some(queue);
        let rest: Vec<_> = batch.iter().filter(is_for_another).cloned().collect();
        let sent = if rest.is_empty() { Vec::new() } else { self.send_boxed(&rest).await };
        let mut sent = sent.into_iter();
        let result_of = |outgoing| is_for_another(&outgoing).then(|| sent.next()).flatten();
        batch.iter().map(result_of).map(|sent| sent.unwrap_or_else(|| Err(error.clone()))).collect()
    }

    /// Gives the message back unless the transport could store it without waiting.
    pub(crate) fn send_at_once(&self, outgoing: Outgoing) -> Option<Outgoing> {
        if self.packing {
            return Some(outgoing);
        }
        self.transport.send_at_once(outgoing).map(|accepted| count(&[Ok(accepted)])).err()
    }

    /// Stores each envelope as one entry of the broker's.
    pub(crate) async fn send_entries(&self, batch: &[Outgoing]) -> Results {
        while let Some(queue) = self.first_undeclared(batch) {
            if let Err(error) = Box::pin(self.ensure(queue)).await {
                return self.send_without(queue, error, batch).await;
            }
        }
        let results = self.transport.send(batch).await;
        let mut errors = results.iter().filter_map(|result| result.as_ref().err());
        if let Some(error) = errors.find(|error| error.kind() == BrokerErrorKind::Missing) {
            tracing::warn!(%error, "something that was declared is gone; declaring it again");
            // If this fails, so will the next try of the send, and that reports it.
            let _ = Box::pin(self.prepare_again()).await;
        }
        results
    }

    fn send_boxed<'a>(&'a self, batch: &'a [Outgoing]) -> BoxFuture<'a, Results> {
        Box::pin(self.send_entries(batch))
    }
}

pub(crate) type Results = Vec<Result<Accepted, BrokerError>>;

impl Batched for Broker {
    const NEEDS_ITS_CALLER: bool = true;

    type Request = Outgoing;
    type Reply = Accepted;

    async fn call(&self, batch: &[Outgoing]) -> Results {
        let results = match self.packing && batch.len() > 1 {
            true => self.send_packed(batch).await,
            false => self.send_entries(batch).await,
        };
        count(&results);
        results
    }

    fn size(outgoing: &Outgoing) -> usize {
        outgoing.envelope.size()
    }
}

fn queue_of(outgoing: &Outgoing) -> Option<&str> {
    match &outgoing.destination {
        Destination::Queue(queue) => Some(queue),
        Destination::Subscribers => None,
    }
}

fn count(results: &[Result<Accepted, BrokerError>]) {
    for run in results.chunk_by(|a, b| a.as_ref().ok() == b.as_ref().ok()) {
        let counter = match run[0] {
            Ok(Accepted::Stored) => counter!("busway_sends_total", "outcome" => "stored"),
            Ok(Accepted::NoSubscriber) => {
                counter!("busway_sends_total", "outcome" => "no-subscriber")
            }
            Err(_) => counter!("busway_sends_total", "outcome" => "failed"),
        };
        counter.increment(run.len() as u64);
    }
}
