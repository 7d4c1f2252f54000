//! Moves the messages of the store's waiting list to the broker as they fall due.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::consumer::{Consumer, Process, Settings, Status};
use crate::envelope::{DeadReason, Envelope, Headers, header};
use crate::failure::{Advice, Failure};
use crate::gateway::{OUTBOX_LINES, Parcel};
use crate::send::Sender;
use crate::store::WaitingChange;
use crate::transport::deadline::{self, within};
use crate::transport::{BrokerError, BrokerErrorKind, Due, Outcome, Outgoing, Successor};

const LEASE: Duration = Duration::from_secs(10);
const TRY_AGAIN: Duration = Duration::from_secs(1);

/// Starts the relay and the purging of marks, if the bus has a store.
pub(super) async fn start(
    sender: &Arc<Sender>,
    stop: &CancellationToken,
) -> Result<(), BrokerError> {
    let Ok(store) = sender.gateway.store("the relay") else { return Ok(()) };
    let relay = |receiver, name, parks| {
        let settings = Settings {
            concurrency: 512,
            batch: 512,
            fetches_in_flight: 1,
            lease: LEASE,
            poll: store.store.poll(),
            shutdown_timeout: LEASE,
            isolation: None,
        };
        let (relay, status) =
            (Relay { sender: Arc::clone(sender), parks }, Arc::new(Status::new(name)));
        tokio::spawn(Consumer::new(receiver, relay, settings, status, stop.clone()).run());
    };
    relay(
        within(deadline::CALL, store.store.waiting(&store.bus, LEASE)).await?,
        "waiting list",
        true,
    );
    let has_outbox = store.store.transactions().is_some() && !sender.gateway.broker_shares_database;
    if let Some((list, lines)) = sender.gateway.lines(OUTBOX_LINES).ok().filter(|_| has_outbox) {
        relay(within(deadline::CALL, lines.receiver(&list, LEASE)).await?, "outbox", false);
    }

    let sender = Arc::clone(sender);
    tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
        if let Ok(store) = sender.gateway.store("purging") {
            store.purge_forever().await;
        }
    }));
    Ok(())
}

struct Relay {
    sender: Arc<Sender>,
    /// Whether its list can park a message. Lines cannot.
    parks: bool,
}

impl Process for Relay {
    async fn process(&self, envelope: Envelope) -> Outcome {
        let parcel = Parcel::Direct(Outgoing::from_waiting(envelope.clone()));
        let Err(error) = self.sender.gateway.dispatch(parcel).await else { return Outcome::Done };
        // Only a fault in the message parks it. An outage, however long, does not.
        let refused = error.kind() == BrokerErrorKind::Refused;
        if refused && !self.parks {
            let to_be_parked =
                WaitingChange::Add { key: None, due: Due::Now, envelope: envelope.clone() };
            if self.sender.gateway.dispatch(Parcel::Waiting(to_be_parked)).await.is_ok() {
                return Outcome::Done;
            }
        }
        let successor = if refused && self.parks {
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

    fn condemn(&self, _: Envelope, _: u32) -> Outcome {
        Outcome::Release
    }

    async fn redeclare(&self) -> Result<(), BrokerError> {
        match self.sender.gateway.store("the relay") {
            Ok(store) => store.prepare_again().await,
            Err(_) => Ok(()),
        }
    }
}
