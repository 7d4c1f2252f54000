//! Moves the messages of the store's waiting list to the broker as they fall due.

pub(crate) mod left_in_lines;

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::adoption;
use crate::backend::deadline::{self, within};
use crate::consumer::{Consumer, Process, Settings, Status};
use crate::envelope::{DeadReason, Envelope, Headers, header};
use crate::failure::{Advice, Failure};
use crate::gateway::{OUTBOX_LINES, Parcel};
use crate::recurring::stored;
use crate::send::Sender;
use crate::store::{ReceiverOptions, TimedChange, TimedEntry};
use crate::transport::{BrokerError, BrokerErrorKind, Due, Outcome, Outgoing, Receiver, Successor};

const LEASE: Duration = Duration::from_secs(10);
const TRY_AGAIN: Duration = Duration::from_secs(1);
const BEFORE_RETURNING: Duration = Duration::from_millis(250);

/// Starts the relays, if the bus has a store, and gives their statuses.
pub(crate) async fn start(
    sender: &Arc<Sender>,
    stop: &CancellationToken,
) -> Result<Vec<Arc<Status>>, BrokerError> {
    let Some(store) = &sender.gateway.store else { return Ok(Vec::new()) };
    let list = store.waiting_list();
    let waiting = store.backend().receiver(&list, ReceiverOptions::new(LEASE));
    let waiting = within(deadline::CALL, waiting).await?;
    let mut relays = vec![Relay::consumer(sender, Source::WaitingList, waiting, stop)];
    if sender.gateway.transactions().is_some() && !sender.gateway.broker_shares_database {
        let outbox = store.open_lines(OUTBOX_LINES, LEASE).await?;
        relays.push(Relay::consumer(sender, Source::Outbox, outbox, stop));
    }
    let statuses = relays.iter().map(|relay| relay.status()).collect();
    for relay in relays {
        tokio::spawn(relay.run());
    }

    let sender = Arc::clone(sender);
    tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
        if let Some(store) = &sender.gateway.store {
            tokio::join!(adoption::stay_present(store), stored::keep_ticking(&sender));
        }
    }));
    Ok(statuses)
}

struct Relay {
    sender: Arc<Sender>,
    source: Source,
}

/// Where a relay takes its messages from.
enum Source {
    WaitingList,
    /// The outbox's grouped list, which holds the messages that have a partition key.
    Outbox,
    /// The grouped list of an endpoint that is no longer ordered or limited.
    LinesOf(String),
}

impl Relay {
    fn consumer(
        sender: &Arc<Sender>,
        source: Source,
        receiver: Box<dyn Receiver>,
        stop: &CancellationToken,
    ) -> Arc<Consumer<Self>> {
        let settings = Settings {
            concurrency: 512,
            batch: 512,
            fetches_in_flight: 1,
            lease: LEASE,
            poll: sender.gateway.store.as_ref().map_or(LEASE, |store| store.capabilities().poll),
            shutdown_timeout: LEASE,
            timeout: Duration::from_mins(5),
            isolation: None,
            buffers_briefly: false,
        };
        let status = Arc::new(Status::new(match &source {
            Source::WaitingList => "waiting list",
            Source::Outbox => "outbox",
            Source::LinesOf(endpoint) => endpoint,
        }));
        let relay = Self { sender: Arc::clone(sender), source };
        Consumer::new(receiver, relay, settings, status, stop.clone())
    }

    async fn forward(&self, envelope: Envelope) -> Result<(), BrokerError> {
        let Sender { gateway, routes, .. } = &*self.sender;
        let is_tick = matches!(self.source, Source::WaitingList)
            && envelope.headers.get(header::SCHEDULE_RULE).is_some();
        if let Some(store) = gateway.store.as_ref().filter(|_| is_tick) {
            let advanced = stored::advance(store, &envelope, gateway.clock.now());
            if !Box::pin(advanced).await.map_err(BrokerError::unavailable)? {
                return Ok(());
            }
        }
        let mut outgoing = Outgoing::from_waiting(envelope);
        // Without its rule, a tick that comes back to the waiting list is an ordinary message.
        outgoing.envelope.headers.remove(header::SCHEDULE_RULE);
        // Delay it, since during a deploy an ordered worker may move it straight back to the store.
        if matches!(self.source, Source::LinesOf(_)) {
            outgoing.due = Due::After(BEFORE_RETURNING);
        }
        // An in-process broker loses the message at exit, so keep it for a run with its worker.
        if gateway.store_outlives_broker && !routes.has_started(&outgoing.destination) {
            return Err(BrokerError::unavailable("this process has no worker for the message"));
        }
        gateway.dispatch(Parcel::Direct(outgoing)).await
    }
}

impl Process for Relay {
    async fn process(&self, mut envelope: Envelope) -> Outcome {
        if let Source::LinesOf(endpoint) = &self.source {
            envelope.headers.set(header::DESTINATION, endpoint);
        }
        let Err(error) = self.forward(envelope.clone()).await else { return Outcome::Done };
        // Only the waiting list can park a refused message, so other sources move theirs to it.
        let parks = matches!(self.source, Source::WaitingList);
        // Only a fault in the message parks it. An outage, however long, does not.
        let refused = error.kind() == BrokerErrorKind::Refused;
        if refused && !parks {
            let to_be_parked = TimedChange::Add(TimedEntry::new(None, Due::Now, envelope.clone()));
            if self.sender.gateway.dispatch(Parcel::Waiting(to_be_parked)).await.is_ok() {
                return Outcome::Done;
            }
        }
        let successor = if refused && parks {
            tracing::error!(id = envelope.id(), %error, "the broker refused a message, which is parked");
            let failure = Failure::new(DeadReason::Permanent, Advice::GiveUp, error);
            let mut stamp = Headers::new();
            stamp.push(header::DEAD_REASON, failure.reason.as_str());
            stamp.push(header::ERROR, &failure.text);
            stamp.push_time(header::DEAD_TIME, self.sender.gateway.clock.now());
            Successor::Dead { stamp }
        } else {
            Successor::Retry { after: TRY_AGAIN, stamp: Headers::new() }
        };
        Outcome::Replace { original: Box::new(envelope), successors: vec![successor] }
    }

    /// Handlers used to read an endpoint's grouped list, so its delivery counts include crashes.
    fn counts_crashes(&self) -> bool {
        matches!(self.source, Source::LinesOf(_))
    }

    async fn redeclare(&self) -> Result<(), BrokerError> {
        match self.sender.gateway.store("the relay") {
            Ok(store) => store.prepare_again().await,
            Err(_) => Ok(()),
        }
    }
}
