use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::RwLock;
use tokio::sync::watch;
use tokio::time::Instant;

use super::dead_letters::MemoryCursor;
use super::inbox::Inboxes;
use super::queue::{Queue, State};
use super::receiver::MemoryReceiver;
use super::{MemoryStore, POLL};
use crate::clock::Clock;
use crate::envelope::Envelope;
use crate::store::Store;
use crate::transport::{
    Accepted, Access, Admin, BrokerError, Capabilities, Connection, DeadLetterCursor, Depth,
    Destination, Due, Identity, Outgoing, Peek, QueueSpec, Receiver, ReceiverOptions, Scheduled,
    Setup, Transport,
};

/// A broker in the process, which is its own store. Clones are the same broker.
#[derive(Clone)]
pub struct MemoryTransport(Arc<Shared>);

struct Shared {
    identity: String,
    is_named: bool,
    clock: Clock,
    store: MemoryStore,
    queues: RwLock<BTreeMap<String, Declared>>,
    paused: watch::Sender<Vec<String>>,
    inboxes: Inboxes,
}

#[derive(Default)]
struct Declared {
    queue: Arc<Queue>,
    subscriptions: BTreeSet<String>,
}

impl MemoryTransport {
    /// A new, empty broker, whose messages a store keeps apart from those of every other.
    pub fn new() -> Self {
        Self::with_clock(Clock::tokio())
    }

    /// A new, empty broker whose buses take their time, ids and jitter from `clock`.
    pub fn with_clock(clock: Clock) -> Self {
        Self::build(None, clock)
    }

    /// A new, empty broker that takes over what earlier ones of this name left in a separate
    /// store: scheduled messages, sagas' timeouts and the ticks of recurring messages.
    pub fn named(name: impl Into<String>) -> Self {
        Self::build(Some(name.into()), Clock::tokio())
    }

    fn build(name: Option<String>, clock: Clock) -> Self {
        let is_named = name.is_some();
        let name = name.unwrap_or_else(|| Clock::system().new_id().to_string());
        Self(Arc::new(Shared {
            identity: format!("memory:{name}"),
            is_named,
            store: MemoryStore::with_clock(clock.clone()),
            clock,
            queues: RwLock::default(),
            paused: watch::Sender::default(),
            inboxes: Inboxes::default(),
        }))
    }

    fn queue(&self, name: &str) -> Result<Arc<Queue>, BrokerError> {
        let queues = self.0.queues.read();
        queues.get(name).map(|declared| Arc::clone(&declared.queue)).ok_or_else(|| missing(name))
    }

    /// Stores a command without waiting, or gives the message back to be sent in a batch.
    #[expect(clippy::result_large_err, reason = "boxing it would cost an allocation")]
    pub(crate) fn send_at_once(&self, outgoing: Outgoing) -> Result<Accepted, Outgoing> {
        let (Destination::Queue(name), Due::Now) = (&outgoing.destination, outgoing.due) else {
            return Err(outgoing);
        };
        let queues = self.0.queues.read();
        let Some(declared) = queues.get(&**name) else { return Err(outgoing) };
        let now = Instant::now();
        declared.queue.change(|state| state.add(outgoing.envelope, now, Duration::ZERO));
        Ok(Accepted::Stored)
    }

    /// Stores envelopes that all go to the same queues.
    fn send_run(&self, run: &[Outgoing], now: Instant) -> Result<Accepted, BrokerError> {
        let store_in = |declared: &Declared| {
            declared.queue.change(|state| {
                for Outgoing { due, envelope, .. } in run {
                    let delay = match *due {
                        Due::Now => Duration::ZERO,
                        due => due.delay(self.0.clock.now()),
                    };
                    state.add(envelope.clone(), now, delay);
                }
            });
            Accepted::Stored
        };
        let queues = self.0.queues.read();
        match &run[0].destination {
            Destination::Queue(name) => {
                queues.get(&**name).map(store_in).ok_or_else(|| missing(name))
            }
            Destination::Inbox(name) => {
                run.iter().for_each(|reply| self.0.inboxes.send(name, &reply.envelope));
                Ok(Accepted::Stored)
            }
            Destination::Subscribers => {
                let event = run[0].envelope.message_type().unwrap_or_default();
                let subscribers =
                    queues.values().filter(|queue| queue.subscriptions.contains(event));
                Ok(subscribers.fold(Accepted::NoSubscriber, |_, queue| store_in(queue)))
            }
        }
    }
}

#[async_trait]
impl Transport for MemoryTransport {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            exclusive_reader: true,
            inboxes: true,
            starts_empty: self.0.is_named,
            sends_in_flight: 1,
            poll: POLL,
            clock: self.0.clock.clone(),
            ..Capabilities::new("busway")
        }
    }

    async fn prepare(&self, _: Setup) -> Result<Identity, BrokerError> {
        Ok(Identity::new(Ok(self.0.identity.clone())))
    }

    async fn declare(&self, spec: &QueueSpec, setup: Setup) -> Result<(), BrokerError> {
        let mut queues = self.0.queues.write();
        if setup == Setup::Verify {
            let declared = queues.get(&spec.name).ok_or_else(|| missing(&spec.name))?;
            return match spec
                .subscribe
                .iter()
                .find(|event| !declared.subscriptions.contains(*event))
            {
                Some(event) => Err(BrokerError::missing(format_args!(
                    "the queue `{}` does not subscribe to `{event}`",
                    spec.name
                ))),
                None => Ok(()),
            };
        }
        let subscriptions = &mut queues.entry(spec.name.clone()).or_default().subscriptions;
        subscriptions.extend(spec.subscribe.iter().cloned());
        subscriptions.retain(|event| !spec.unsubscribe.contains(event));
        Ok(())
    }

    async fn send(
        &self,
        batch: &[Outgoing],
        _: Option<&mut Connection>,
    ) -> Vec<Result<Accepted, BrokerError>> {
        let same_queues = |a: &Outgoing, b: &Outgoing| {
            a.destination == b.destination
                && (a.destination != Destination::Subscribers
                    || a.envelope.message_type() == b.envelope.message_type())
        };
        let now = Instant::now();
        let runs = batch.chunk_by(same_queues);
        runs.flat_map(|run| std::iter::repeat_n(self.send_run(run, now), run.len())).collect()
    }

    async fn receiver(
        &self,
        queue: &str,
        ReceiverOptions { lease, access, .. }: ReceiverOptions,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        match access {
            Access::Shared => {}
            Access::Exclusive => self.queue(queue)?.change(State::release_all),
            Access::Inbox => return Ok(self.0.inboxes.open(queue)),
        }
        Ok(Box::new(MemoryReceiver { queue: self.queue(queue)?, lease }))
    }

    fn store(&self) -> Option<Arc<dyn Store>> {
        Some(Arc::new(self.0.store.clone()))
    }
}

#[async_trait]
impl Admin<str, QueueSpec> for MemoryTransport {
    async fn queues(&self) -> Result<Vec<QueueSpec>, BrokerError> {
        let spec = |(name, declared): (&String, &Declared)| QueueSpec {
            subscribe: declared.subscriptions.iter().cloned().collect(),
            ..QueueSpec::new(name)
        };
        Ok(self.0.queues.read().iter().map(spec).collect())
    }

    async fn depth(&self, queue: &str) -> Result<Depth, BrokerError> {
        Ok(self.queue(queue)?.change(|state| state.depth(Instant::now())))
    }

    async fn peek(&self, queue: &str, which: Peek<'_>) -> Result<Vec<Scheduled>, BrokerError> {
        let (queue, instant, time) = (self.queue(queue)?, Instant::now(), self.0.clock.now());
        let shown = |(due, envelope): (Instant, &Envelope)| {
            Scheduled::ready(time - (instant - due), envelope.clone())
        };
        Ok(queue.change(|state| state.ready(instant).take(which.max).map(shown).collect()))
    }

    async fn dead_letters(&self, queue: &str) -> Result<Box<dyn DeadLetterCursor>, BrokerError> {
        Ok(MemoryCursor::open(self.queue(queue)?))
    }

    async fn paused(&self, known: Option<&[String]>) -> Result<Vec<String>, BrokerError> {
        // This fails only once the channel's sender is dropped, and `self` owns the sender.
        let _ = self.0.paused.subscribe().wait_for(|paused| Some(&**paused) != known).await;
        Ok(self.0.paused.borrow().clone())
    }

    async fn set_paused(&self, queue: &str, paused: bool) -> Result<(), BrokerError> {
        self.queue(queue)?;
        self.0.paused.send_modify(|queues| {
            queues.retain(|other| other != queue);
            queues.extend(paused.then(|| queue.to_owned()));
        });
        Ok(())
    }
}

impl Default for MemoryTransport {
    fn default() -> Self {
        Self::new()
    }
}

brief_debug!(MemoryTransport);

fn missing(queue: &str) -> BrokerError {
    BrokerError::missing(format_args!("there is no queue named `{queue}`"))
}
