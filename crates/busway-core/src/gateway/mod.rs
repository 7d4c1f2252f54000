//! The path from a bus to its broker and its store, which batches concurrent calls.

mod broker;
mod claim;
mod coalesce;
mod dispatched;
mod in_transaction;
mod key_order;
pub(crate) mod ledger;
mod lines;
mod replies;
mod response;
mod stand_in;
mod store;
mod witness;

use std::collections::VecDeque;
use std::sync::Arc;

use crate::backend::deadline::{self, within};
use crate::clock::Clock;
use crate::envelope::{Envelope, header};
use crate::error::Error;
use crate::store::{Answer, Changes, RecordChange, Store, TimedChange, TimedEntry};
use crate::transport::{
    Accepted, BrokerError, BrokerErrorKind, Capabilities, Finding, Outgoing, QueueSpec, Setup,
    Transport,
};

pub(crate) use broker::{Broker, Combined, Combiner};
pub(crate) use claim::mark_if_unclaimed;
pub use claim::{Claim, ClaimState};
pub(crate) use coalesce::{Batched, Coalescer};
pub(crate) use dispatched::Dispatched;
pub(crate) use in_transaction::OUTBOX_LINES;
pub(crate) use lines::Exit;
use replies::ReplySender;
use response::Response;
pub(crate) use stand_in::{send_singly, stand_in};
pub use store::StoreHandle;
pub(crate) use witness::{Stage, Witness};

/// The most batches that one `dispatch_all` may queue ahead of other senders.
const MOST_BATCHES_PENDING: usize = 9;

/// Something that is ready to leave.
#[derive(Clone, Debug)]
pub(crate) enum Parcel {
    /// For the broker.
    Direct(Outgoing),
    /// For the store's waiting list.
    Waiting(TimedChange),
    /// A record that goes with the messages. If its condition is not met, it is left out.
    Record(RecordChange),
}

impl Parcel {
    /// The queue that it is for, if it is a command.
    pub(crate) fn queue(&self) -> Option<&str> {
        match self {
            Self::Direct(outgoing) => outgoing.destination.queue(),
            Self::Waiting(change) => change.entry()?.envelope.headers.get(header::DESTINATION),
            Self::Record(_) => None,
        }
    }

    /// The message, unless this is a cancel or a record.
    pub(crate) fn envelope_mut(&mut self) -> Option<&mut Envelope> {
        match self {
            Self::Direct(outgoing) => Some(&mut outgoing.envelope),
            Self::Waiting(TimedChange::Add(entry)) => Some(&mut entry.envelope),
            Self::Waiting(TimedChange::Cancel(_)) | Self::Record(_) => None,
        }
    }
}

/// The change that adds a message to the waiting list, where `key` can cancel or replace it.
pub(crate) fn add_to_waiting(key: Option<String>, outgoing: Outgoing) -> TimedChange {
    TimedChange::Add(TimedEntry::new(key, outgoing.due, outgoing.into_waiting()))
}

/// The parcels of one dispatch that are not known to be stored.
#[derive(Debug)]
pub(crate) struct Undelivered {
    pub(crate) positions: Vec<usize>,
    /// Why the first of them is not.
    pub(crate) cause: BrokerError,
}

pub(crate) struct Gateway {
    pub(crate) clock: Clock,
    pub(crate) capabilities: Capabilities,
    sends: Coalescer<Broker>,
    replies: Coalescer<ReplySender>,
    pub(crate) store: Option<StoreHandle>,
    pub(crate) broker_shares_database: bool,
    /// Whether the store holds messages for later runs of a broker that is in this process.
    pub(crate) store_outlives_broker: bool,
}

impl Gateway {
    pub(crate) async fn open(
        transport: Arc<dyn Transport>,
        store: Option<Arc<dyn Store>>,
        setup: Setup,
        combiner: Option<Combiner>,
        witness: Option<Witness>,
    ) -> Result<Self, BrokerError> {
        let broker = within(deadline::SETUP, transport.prepare(setup)).await?;
        let mut capabilities = transport.capabilities();
        let store_outlives_broker = store.is_some() && capabilities.starts_empty;
        let store = match store.or_else(|| transport.store()) {
            Some(store) => {
                Some(StoreHandle::open(store, broker.name?, setup, witness.clone()).await?)
            }
            None => None,
        };
        let transactions = store.as_ref().and_then(|it| it.capabilities().transactions.as_ref());
        let broker_shares_database = broker.database.is_some()
            && transactions.is_some_and(|of_store| of_store.database == broker.database);

        let Capabilities { send_batch, sends_in_flight, .. } = capabilities;
        let replies = ReplySender(Arc::clone(&transport));
        capabilities.send_batch *= combiner.map_or(1, |combiner| combiner.batch_factor);
        let broker = Broker::new(transport, setup, combiner, witness);
        let gateway = Self {
            clock: capabilities.clock.clone(),
            sends: Coalescer::new(broker, capabilities.send_batch, sends_in_flight),
            replies: Coalescer::new(replies, send_batch, sends_in_flight),
            capabilities,
            store,
            broker_shares_database,
            store_outlives_broker,
        };
        // A server may refuse to show its settings, which is no reason not to use it.
        for finding in gateway.diagnose().await.unwrap_or_default() {
            if let Finding::Risk(risk) = finding {
                tracing::warn!("{risk}");
            }
        }
        Ok(gateway)
    }

    pub(crate) async fn diagnose(&self) -> Result<Vec<Finding>, BrokerError> {
        let mut findings = within(deadline::CALL, self.broker().transport.diagnose()).await?;
        if let Some(store) = &self.store {
            let of_store = within(deadline::CALL, store.backend().diagnose()).await?;
            // The broker and the store may be one server, so drop repeated findings.
            let further: Vec<_> =
                of_store.into_iter().filter(|new| !findings.contains(new)).collect();
            findings.extend(further);
        }
        Ok(findings)
    }

    pub(crate) fn broker(&self) -> &Broker {
        self.sends.target()
    }

    /// The store, or an error that says which `feature` lacks one.
    pub(crate) fn store(&self, feature: &'static str) -> Result<&StoreHandle, Error> {
        self.store.as_ref().ok_or(Error::NeedsStore(feature))
    }

    /// Makes a batch of changes to the store in a round trip of its own.
    pub(crate) async fn apply(&self, changes: Changes<'_>) -> Vec<Result<Answer, BrokerError>> {
        match &self.store {
            Some(store) => store.apply(changes).await,
            None => changes.each(Err(BrokerError::refused("the bus has no store"))),
        }
    }

    /// Creates a queue again, and whatever else may have gone missing with it.
    pub(crate) async fn declare_again(&self, queue: &QueueSpec) -> Result<(), BrokerError> {
        self.broker().prepare_again().await?;
        self.broker().declare(queue).await?;
        match &self.store {
            Some(store) => store.prepare_again().await,
            None => Ok(()),
        }
    }

    /// Queues a reply now, and gives a future of its result.
    pub(crate) fn reply(&self, reply: Outgoing) -> Response<Accepted> {
        match self.capabilities.inboxes {
            true => self.replies.submit(reply),
            false => Response::ready(Err(self.lacks_inboxes())),
        }
    }

    pub(crate) fn lacks_inboxes(&self) -> BrokerError {
        BrokerError::refused(format_args!("{} cannot carry replies", self.capabilities.system))
    }

    /// Why the latest send failed, unless one has succeeded since.
    pub(crate) fn send_error(&self) -> Option<BrokerError> {
        self.sends.latest_error()
    }

    /// Queues one parcel now, and gives a future of its result.
    pub(crate) fn dispatch(&self, parcel: Parcel) -> Dispatched {
        self.dispatch_by(parcel, |outgoing| self.sends.submit(outgoing))
    }

    fn dispatch_by(
        &self,
        parcel: Parcel,
        send: impl FnOnce(Outgoing) -> Response<Accepted>,
    ) -> Dispatched {
        match (parcel, &self.store) {
            (Parcel::Direct(outgoing), _) => {
                match self.broker().send_at_once(outgoing.by_priority()) {
                    None => Dispatched::Known(Some(Ok(()))),
                    Some(outgoing) => Dispatched::Sent(send(outgoing)),
                }
            }
            (Parcel::Waiting(change), Some(store)) => {
                Dispatched::Listed(store.change_waiting(change))
            }
            (Parcel::Record(change), Some(store)) => Dispatched::Listed(store.submit(change)),
            (Parcel::Waiting(_) | Parcel::Record(_), None) => {
                Dispatched::Known(Some(Err(BrokerError::refused("the bus has no store"))))
            }
        }
    }

    /// Dispatches parcels a few batches at a time, so that other senders get their turn between
    /// them. It stops feeding a broker that has failed.
    pub(crate) async fn dispatch_all(&self, parcels: Vec<Parcel>) -> Result<(), Undelivered> {
        if key_order::repeats_a_key(&parcels) {
            return Box::pin(self.dispatch_in_order(parcels)).await;
        }
        let batch = self.capabilities.send_batch;
        let most_pending =
            batch * (self.capabilities.sends_in_flight + 1).min(MOST_BATCHES_PENDING);
        let mut parcels = parcels.into_iter().enumerate();
        let mut pending = VecDeque::new();
        let mut undelivered: Option<Undelivered> = None;
        let mut broker_failed = false;
        loop {
            if !broker_failed && parcels.len() > 0 && pending.len() + batch <= most_pending {
                let mut together = self.sends.together();
                for (position, parcel) in parcels.by_ref().take(most_pending - pending.len()) {
                    let fate = self.dispatch_by(parcel, |outgoing| together.add(outgoing));
                    pending.push_back((position, fate));
                }
                together.submit();
            }
            let Some((position, fate)) = pending.pop_front() else { break };
            if let Err(cause) = fate.await {
                broker_failed |= cause.kind() != BrokerErrorKind::Refused;
                let first = || Undelivered { positions: Vec::new(), cause };
                undelivered.get_or_insert_with(first).positions.push(position);
            }
        }
        let Some(mut undelivered) = undelivered else { return Ok(()) };
        undelivered.positions.extend(parcels.map(|(position, _)| position));
        Err(undelivered)
    }
}
