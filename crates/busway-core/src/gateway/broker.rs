use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use metrics::counter;
use parking_lot::RwLock;
use tracing::Instrument;

use super::coalesce::Batched;
use super::{Stage, Witness};
use crate::backend::deadline::{self, within};
use crate::envelope::Priority;
use crate::memory::MemoryTransport;
use crate::telemetry;
use crate::transport::{
    Accepted, BrokerError, BrokerErrorKind, Capabilities, Outgoing, QueueSpec, Setup, Transport,
};

/// Packs several messages of a batch into one entry in the broker.
#[derive(Clone, Copy)]
pub(crate) struct Combiner {
    /// The factor by which packing raises the largest batch.
    pub(crate) batch_factor: usize,
    /// Gives the entries for a batch, and for each the positions of the messages that it holds.
    pub(crate) combine: fn(&[Outgoing]) -> Combined,
}

pub(crate) type Combined = (Vec<Outgoing>, Vec<Vec<usize>>);

/// A transport, with the record of which queues are known to exist.
pub(crate) struct Broker {
    pub(crate) transport: Arc<dyn Transport>,
    capabilities: Capabilities,
    setup: Setup,
    combiner: Option<Combiner>,
    pub(super) witness: Option<Witness>,
    /// The same transport if it is the in-memory one, whose sends need no batching.
    in_memory: Option<MemoryTransport>,
    declared: RwLock<HashSet<String>>,
}

impl Broker {
    pub(crate) fn new(
        transport: Arc<dyn Transport>,
        setup: Setup,
        combiner: Option<Combiner>,
        witness: Option<Witness>,
    ) -> Self {
        let is_plain = combiner.is_none() && witness.is_none();
        let in_memory = (&*transport as &dyn Any).downcast_ref().filter(|_| is_plain);
        Self {
            in_memory: in_memory.cloned(),
            capabilities: transport.capabilities(),
            transport,
            setup,
            combiner,
            witness,
            declared: RwLock::default(),
        }
    }

    pub(crate) async fn declare(&self, queue: &QueueSpec) -> Result<(), BrokerError> {
        within(deadline::SETUP, self.transport.declare(queue, self.setup)).await?;
        if Priority::of_queue(&queue.name).0 != Priority::Normal && self.setup == Setup::Create {
            within(deadline::SETUP, self.announce(&queue.name)).await?;
        }
        self.declared.write().insert(queue.name.clone());
        Ok(())
    }

    /// The queues that are paused, and those for priorities that are in use.
    pub(crate) async fn paused(&self) -> Result<Vec<String>, BrokerError> {
        within(deadline::CALL, self.transport.paused(None)).await
    }

    /// Tells every worker that a queue for a priority is in use, by listing it as paused. Workers
    /// watch that list anyway, so those without priorities pay nothing to hear of one.
    async fn announce(&self, queue: &str) -> Result<(), BrokerError> {
        if self.paused().await?.iter().any(|listed| listed == queue) {
            return Ok(());
        }
        self.transport.set_paused(queue, true).await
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
        within(deadline::SETUP, self.transport.prepare(self.setup)).await.map(drop)
    }

    fn first_undeclared<'a>(&self, batch: &'a [Outgoing]) -> Option<&'a str> {
        let declared = self.declared.read();
        let mut previous = None;
        let changes = batch.iter().filter_map(queue_of).filter(|&q| previous.replace(q) != Some(q));
        changes.into_iter().find(|queue| !declared.contains(*queue))
    }

    /// Fails the messages for `queue`, and sends the rest.
    async fn send_without(&self, queue: &str, error: BrokerError, batch: &[Outgoing]) -> Results {
        // Nothing was sent to the queue, so the error is never `Unknown`.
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
        let Some(memory) = &self.in_memory else { return Some(outgoing) };
        memory.send_at_once(outgoing).map(|accepted| count(&[Ok(accepted)])).err()
    }

    /// Stores each envelope as one entry of the broker's.
    async fn send_entries(&self, batch: &[Outgoing]) -> Results {
        while let Some(queue) = self.first_undeclared(batch) {
            if let Err(error) = Box::pin(self.ensure(queue)).await {
                return self.send_without(queue, error, batch).await;
            }
        }
        let results = self.transport.send(batch, None).await;
        let mut errors = results.iter().filter_map(|result| result.as_ref().err());
        if let Some(error) = errors.find(|error| error.kind() == BrokerErrorKind::Missing) {
            tracing::warn!(%error, "something that was declared is gone; declaring it again");
            // If this fails, so will the next try of the send, and that reports it.
            let _ = Box::pin(self.prepare_again()).await;
        }
        results
    }

    async fn send_combined(&self, combiner: Combiner, batch: &[Outgoing]) -> Results {
        let (entries, groups) = (combiner.combine)(batch);
        let mut results =
            vec![Err(BrokerError::unknown("the transport gave no result")); batch.len()];
        for (group, result) in groups.iter().zip(self.send_entries(&entries).await) {
            let refused =
                result.as_ref().is_err_and(|error| error.kind() == BrokerErrorKind::Refused);
            for &position in group {
                results[position] = if refused && group.len() > 1 {
                    // Send each alone, so that one bad message does not fail its whole pack.
                    Box::pin(self.send_entries(&batch[position..=position])).await.remove(0)
                } else {
                    result.clone()
                };
            }
        }
        results
    }

    fn send_boxed<'a>(&'a self, batch: &'a [Outgoing]) -> BoxFuture<'a, Results> {
        Box::pin(self.send_entries(batch))
    }
}

type Results = Vec<Result<Accepted, BrokerError>>;

impl Batched for Broker {
    const NEEDS_ITS_CALLER: bool = true;

    type Request = Outgoing;
    type Reply = Accepted;

    async fn call(&self, batch: &[Outgoing]) -> Results {
        let span = telemetry::send_span(&self.capabilities, batch);
        let results = match self.combiner.filter(|_| batch.len() > 1) {
            Some(combiner) => self.send_combined(combiner, batch).instrument(span.clone()).await,
            None => self.send_entries(batch).instrument(span.clone()).await,
        };
        if let Some(error) = results.iter().find_map(|result| result.as_ref().err()) {
            telemetry::record_failure(&span, &format!("{:?}", error.kind()).to_lowercase());
        }
        count(&results);
        if let Some(witness) = &self.witness {
            let stored = batch.iter().zip(&results).filter(|(_, result)| result.is_ok());
            stored.for_each(|(outgoing, _)| witness.see(Stage::Sent, outgoing));
        }
        results
    }

    fn size(outgoing: &Outgoing) -> usize {
        outgoing.envelope.size()
    }
}

fn queue_of(outgoing: &Outgoing) -> Option<&str> {
    outgoing.destination.queue()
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
