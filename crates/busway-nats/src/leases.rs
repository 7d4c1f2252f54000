//! The messages that one receiver holds, and how they are renewed and settled.
//!
//! JetStream takes an acknowledgement from anybody, however late. So the receiver keeps the time
//! of each lease itself, and passes over a receipt whose lease may have run out.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use busway_core::envelope::{Envelope, Headers};
use busway_core::transport::{
    BrokerError, BrokerErrorKind, Delivery, Due, Outcome, Receipt, Renewal, Runtime, Settlement,
    Successor,
};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::connection::Request;
use crate::pulled::Pulled;
use crate::server::Server;
use crate::wire;

pub(crate) struct Leases {
    server: Arc<Server>,
    queue: String,
    lease: Duration,
    turns: AtomicU64,
    held: Mutex<HashMap<u64, Held>>,
}

struct Held {
    since: Instant,
    /// A release stores a copy, because JetStream would count a redelivery.
    envelope: Envelope,
    redeliveries: u32,
    /// Its copies are stored, and only the acknowledgement is left to send.
    is_replaced: bool,
}

impl Leases {
    pub(crate) fn new(server: &Arc<Server>, queue: &str, lease: Duration) -> Self {
        let (turns, held) = Default::default();
        Self { server: Arc::clone(server), queue: queue.to_owned(), lease, turns, held }
    }

    /// How long a pull may stay open, so that what comes at its end has most of its lease left.
    pub(crate) fn longest_pull(&self) -> Duration {
        self.lease / 4
    }

    /// Takes hold of the answer to a pull that was sent at `since`.
    ///
    /// Leases count from the request, and not from now. A process that was paused may be reading an
    /// answer whose messages have long gone to another worker.
    pub(crate) fn admit(&self, pulled: Vec<Pulled>, since: Instant) -> Vec<Delivery> {
        let deliveries = Vec::from_iter(pulled.into_iter().map(|one| {
            let receipt = Receipt::new(one.sequence.into(), self.turns.fetch_add(1, Relaxed));
            Delivery::new(
                one.envelope(),
                receipt.with_token(one.ack.to_string()),
                one.redeliveries(),
            )
        }));
        self.held.lock().extend(deliveries.iter().map(|one| {
            let (envelope, redeliveries) = (one.envelope.clone(), one.redeliveries);
            (one.receipt.turn, Held { since, envelope, redeliveries, is_replaced: false })
        }));
        deliveries
    }

    pub(crate) async fn renew(&self, all: &[Receipt], on: Runtime) -> Result<Renewal, BrokerError> {
        let began = Instant::now();
        let (ours, lost): (Vec<_>, Vec<_>) = {
            let held = self.held.lock();
            let lasts = |held: &Held| began - held.since < self.lease;
            all.iter().partition(|receipt| held.get(&receipt.turn).is_some_and(lasts))
        };
        let connection = match on {
            Runtime::Application => &self.server.connection,
            Runtime::Standby => &self.server.standby,
        };
        connection.acknowledge(ours.iter().map(|receipt| ack(receipt, "+WPI")).collect()).await?;
        let mut held = self.held.lock();
        for receipt in ours {
            held.entry(receipt.turn).and_modify(|held| held.since = held.since.max(began));
        }
        Ok(Renewal::except(lost.into_iter().cloned().collect()))
    }

    pub(crate) async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        let (mut finished, mut to_copy) = (Vec::new(), Vec::new());
        for settlement @ Settlement { receipt, outcome, .. } in batch {
            if matches!(outcome, Outcome::Done) {
                finished.push(receipt);
                continue;
            }
            let mut all = self.held.lock();
            match all.get(&receipt.turn) {
                Some(held) if held.is_replaced => finished.push(receipt),
                Some(held) if held.since.elapsed() < self.lease => {
                    to_copy.push((settlement, self.copies(held, outcome)));
                }
                _ => _ = all.remove(&receipt.turn),
            }
        }

        let mut outcome = Ok(());
        let (settlements, groups): (Vec<_>, Vec<_>) = to_copy.into_iter().unzip();
        for (Settlement { receipt, .. }, stored) in
            settlements.into_iter().zip(self.store(groups).await)
        {
            if stored.is_ok() {
                self.held.lock().entry(receipt.turn).and_modify(|held| held.is_replaced = true);
                finished.push(receipt);
            }
            outcome = outcome.and(stored);
        }

        let acks = finished.iter().map(|receipt| ack(receipt, ""));
        self.server.connection.acknowledge(acks.collect()).await?;
        let mut held = self.held.lock();
        finished.iter().for_each(|receipt| _ = held.remove(&receipt.turn));
        outcome
    }

    /// What must be stored before a message is acknowledged.
    fn copies(&self, held: &Held, outcome: &Outcome) -> Vec<Request> {
        let (server, queue) = (&self.server, &*self.queue);
        let Outcome::Replace { original, successors } = outcome else {
            let copy = server.copy(queue, Due::Now, &held.envelope);
            return vec![wire::with_redeliveries(copy, held.redeliveries)];
        };
        let stamped = |stamp: &Headers| {
            let mut copy = Envelope::clone(original);
            copy.headers.merge(stamp);
            copy
        };
        let copy = |successor: &Successor| match successor {
            Successor::Retry { after, stamp } => {
                server.copy(queue, Due::After(*after), &stamped(stamp))
            }
            Successor::Dead { stamp } => wire::encode(server.names.dead(queue), &stamped(stamp)),
        };
        successors.iter().map(copy).collect()
    }

    /// Stores each group of copies. Those that a full queue refuses go by way of the delayed
    /// stream, since the queue may have no room until their originals leave it.
    async fn store(&self, groups: Vec<Vec<Request>>) -> Vec<Result<(), BrokerError>> {
        let (server, own_subject) = (&self.server, self.server.names.queue(&self.queue));
        let singly = groups.iter().flatten().map(|copy| Ok(vec![copy.clone()]));
        let mut results = server.store(singly.collect()).await;
        let refused = groups.iter().flatten().zip(&mut results).filter(|(copy, result)| {
            copy.subject == own_subject
                && result.as_ref().is_err_and(|error| error.kind() == BrokerErrorKind::Unavailable)
        });
        let (detours, slots): (Vec<_>, Vec<_>) = refused
            .map(|(copy, result)| {
                let subject = server.names.delayed(&self.queue);
                (Ok(vec![Request { subject, ..copy.clone() }]), result)
            })
            .unzip();
        slots.into_iter().zip(server.store(detours).await).for_each(|(slot, new)| *slot = new);

        let mut results = results.into_iter();
        let mut all_of = |count| {
            let group = Vec::from_iter(results.by_ref().take(count));
            group.into_iter().try_for_each(|result| result.map(drop))
        };
        groups.iter().map(|group| all_of(group.len())).collect()
    }
}

fn ack(receipt: &Receipt, kind: &'static str) -> Request {
    Request::new(receipt.token().unwrap_or_default(), kind)
}
