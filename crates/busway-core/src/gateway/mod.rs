//! A bus's way out to its broker and its store, where concurrent calls come to share round trips.

mod broker;
mod coalesce;
mod store;
mod transaction;

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::future::Either;

use crate::clock::Clock;
use crate::error::Error;
use crate::store::{Store, WaitingChange};
use crate::transport::deadline::{self, within};
use crate::transport::{BrokerError, BrokerErrorKind, Finding, Limits, Outgoing, Setup, Transport};

pub(crate) use broker::Broker;
use coalesce::{Answer, Coalescer};
pub(crate) use store::StoreGateway;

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
    sends: Coalescer<Broker>,
    store: Option<StoreGateway>,
    broker_shares_database: bool,
}

impl Gateway {
    pub(crate) async fn open(
        transport: Arc<dyn Transport>,
        store: Option<Arc<dyn Store>>,
        setup: Setup,
    ) -> Result<Self, BrokerError> {
        within(deadline::SETUP, transport.prepare(setup)).await?;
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
        let (clock, limits) = (transport.clock(), transport.limits());
        let broker = Broker::new(transport, setup);
        let sends = Coalescer::new(broker, limits.send_batch, limits.sends_in_flight);
        let gateway = Self { clock, limits, sends, store, broker_shares_database };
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

    /// Why the latest send failed, unless one has succeeded since.
    pub(crate) fn send_error(&self) -> Option<BrokerError> {
        self.sends.latest_error()
    }

    /// Queues one parcel now, and gives what awaits its fate.
    pub(crate) fn dispatch(
        &self,
        parcel: Parcel,
    ) -> impl Future<Output = Result<(), BrokerError>> + Send + use<> {
        let answer = match (parcel, &self.store) {
            (Parcel::Direct(outgoing), _) => Either::Left(self.sends.submit(outgoing)),
            (Parcel::Waiting(change), Some(store)) => Either::Right(store.change_waiting(change)),
            (Parcel::Waiting(_), None) => Either::Right(Answer::refused("the bus has no store")),
        };
        async {
            match answer {
                Either::Left(sent) => sent.await.map(drop),
                Either::Right(changed) => changed.await.map(drop),
            }
        }
    }

    /// Dispatches parcels a few batches at a time, so that other senders get their turn between
    /// them. It stops feeding a broker that has failed.
    pub(crate) async fn dispatch_all(
        &self,
        parcels: impl IntoIterator<Item = Parcel>,
    ) -> Result<(), Undelivered> {
        let batch = self.limits.send_batch;
        let most_pending = batch * (self.limits.sends_in_flight + 1);
        let mut parcels = parcels.into_iter().enumerate();
        let mut pending = VecDeque::new();
        let mut undelivered: Option<Undelivered> = None;
        let mut broker_failed = false;
        loop {
            if !broker_failed && pending.len() + batch <= most_pending {
                let next = parcels.by_ref().take(most_pending - pending.len());
                pending.extend(next.map(|(position, parcel)| (position, self.dispatch(parcel))));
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
