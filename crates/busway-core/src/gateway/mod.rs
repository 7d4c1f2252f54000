//! A bus's way out to its broker and its store, where concurrent calls come to share round trips.

mod answer;
mod broker;
mod claim;
mod coalesce;
mod dispatched;
mod presence;
mod replies;
mod stand_in;
mod store;

use std::collections::VecDeque;
use std::sync::Arc;

use crate::clock::Clock;
use crate::error::Error;
use crate::store::{Lines, Store, WaitingChange};
use crate::transport::deadline::{self, within};
use crate::transport::{
    Accepted, BrokerError, BrokerErrorKind, Finding, Limits, Outgoing, QueueSpec, Reply, Setup,
    Transport,
};
use crate::{order, packing};

use answer::Answer;
pub(crate) use broker::{Broker, Results};
pub(crate) use claim::Claim;
use coalesce::Coalescer;
pub(crate) use dispatched::Dispatched;
use replies::ReplySender;
pub(crate) use stand_in::{send_singly, stand_in};
pub(crate) use store::StoreGateway;

/// The most that one `dispatch_all` puts in the way of other senders.
const MOST_BATCHES_PENDING: usize = 9;

/// A message that is ready to leave.
#[derive(Clone, Debug)]
pub(crate) enum Parcel {
    /// For the broker.
    Direct(Outgoing),
    /// For the store's waiting list.
    Waiting(WaitingChange),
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
    pub(crate) limits: Limits,
    pub(crate) system: &'static str,
    pub(crate) sends: Coalescer<Broker>,
    replies: Coalescer<ReplySender>,
    pub(crate) store: Option<StoreGateway>,
    pub(crate) broker_shares_database: bool,
    /// Whether the store holds messages for later runs of a broker that is in this process.
    pub(crate) store_outlives_broker: bool,
}

impl Gateway {
    pub(crate) async fn open(
        transport: Arc<dyn Transport>,
        store: Option<Arc<dyn Store>>,
        setup: Setup,
        packing: bool,
    ) -> Result<Self, BrokerError> {
        within(deadline::SETUP, transport.prepare(setup)).await?;
        let store_outlives_broker = store.is_some() && transport.limits().starts_empty;
        let store = match store.or_else(|| transport.store()) {
            Some(store) => {
                let bus = within(deadline::CALL, transport.identity()).await?;
                Some(StoreGateway::open(store, bus, setup).await?)
            }
            None => None,
        };
        let broker_shares_database = match &store {
            Some(store) => within(deadline::CALL, transport.shares_database(&*store.store)).await?,
            None => false,
        };
        let (clock, mut limits, system) =
            (transport.clock(), transport.limits(), transport.system());
        let replies = Coalescer::new(
            ReplySender(Arc::clone(&transport)),
            limits.send_batch,
            limits.sends_in_flight,
        );
        if packing {
            limits.send_batch *= packing::BATCH_FACTOR;
        }
        let sends = Coalescer::new(
            Broker::new(transport, setup, packing),
            limits.send_batch,
            limits.sends_in_flight,
        );
        let gateway = Self {
            clock,
            limits,
            system,
            sends,
            replies,
            store,
            broker_shares_database,
            store_outlives_broker,
        };
        // A server may keep its settings from us, which is no reason not to use it.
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
            let of_store = within(deadline::CALL, store.store.diagnose()).await?;
            // They may be one server.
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
    pub(crate) fn store(&self, feature: &'static str) -> Result<&StoreGateway, Error> {
        self.store.as_ref().ok_or(Error::NeedsStore(feature))
    }

    /// The store's lines, and the name of the list in them for an endpoint or the outbox.
    pub(crate) fn lines(&self, name: &str) -> Result<(String, &dyn Lines), Error> {
        const FEATURE: &str = "`.ordered()`";
        let store = self.store(FEATURE)?;
        Ok((
            format!("{}/{name}", store.bus),
            store.store.lines().ok_or(Error::NeedsStore(FEATURE))?,
        ))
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

    /// Queues a reply now, and gives what awaits its fate.
    pub(crate) fn reply(&self, reply: Reply) -> Answer<()> {
        self.replies.submit(reply)
    }

    /// Why the latest send failed, unless one has succeeded since.
    pub(crate) fn send_error(&self) -> Option<BrokerError> {
        self.sends.latest_error()
    }

    /// Queues one parcel now, and gives what awaits its fate.
    pub(crate) fn dispatch(&self, parcel: Parcel) -> Dispatched {
        self.dispatch_by(parcel, |outgoing| self.sends.submit(outgoing))
    }

    fn dispatch_by(
        &self,
        parcel: Parcel,
        send: impl FnOnce(Outgoing) -> Answer<Accepted>,
    ) -> Dispatched {
        match (parcel, &self.store) {
            (Parcel::Direct(outgoing), _) => match self.broker().send_at_once(outgoing) {
                None => Dispatched::Known(Some(Ok(()))),
                Some(outgoing) => Dispatched::Sent(send(outgoing)),
            },
            (Parcel::Waiting(change), Some(store)) => {
                Dispatched::Listed(store.change_waiting(change))
            }
            (Parcel::Waiting(_), None) => {
                Dispatched::Known(Some(Err(BrokerError::refused("the bus has no store"))))
            }
        }
    }

    /// Dispatches parcels a few batches at a time, so that other senders get their turn between
    /// them. It stops feeding a broker that has failed.
    pub(crate) async fn dispatch_all(&self, parcels: Vec<Parcel>) -> Result<(), Undelivered> {
        if order::repeats_a_key(&parcels) {
            return Box::pin(self.dispatch_in_order(parcels)).await;
        }
        let batch = self.limits.send_batch;
        let most_pending = batch * (self.limits.sends_in_flight + 1).min(MOST_BATCHES_PENDING);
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
