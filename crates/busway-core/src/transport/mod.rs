//! The seam between Busway and a broker.
//!
//! A transport only moves envelopes, in batches. Routing, retries, deadlines, backoff and the
//! consumer loop are the core's.
//!
//! # What every method may rely on
//!
//! - The core puts a deadline on each call, and drops the future when it passes. The connection
//!   may then be dead without saying so, and must not be used again: see [`Link`].
//! - After an error the core backs off and calls again, on the same value. A transport
//!   reconnects on the next call, and has no retry loop of its own.
//! - After [`BrokerErrorKind::Missing`] the core prepares and declares again.
//! - A queue's name is an endpoint's (`[a-z][a-z0-9_-]*`, up to 32 bytes).
//!   Names with a dot are therefore free for a transport's own use.

mod dead_letters;
pub(crate) mod deadline;
mod error;
mod finding;
mod inbox;
mod link;
mod outgoing;
mod queue;
mod receiver;
mod standby;
#[cfg(feature = "tls")]
mod tls;

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use uuid::Uuid;

use crate::clock::Clock;
use crate::envelope::{Envelope, MAX_DELAY};
use crate::store::{Connection, Store};

pub use dead_letters::DeadLetterCursor;
pub use error::{BrokerError, BrokerErrorKind};
pub use finding::Finding;
pub use inbox::{Inbox, Reply};
pub use link::{Lent, Link};
pub use outgoing::{Accepted, Destination, Due, Outgoing};
pub use queue::{Depth, QueueName, QueueSpec, Setup};
pub(crate) use receiver::is_full;
pub use receiver::{Delivery, FETCH_BYTES, Outcome, Receipt, Receiver, Settlement, Successor};
pub use standby::standby_runtime;
#[cfg(feature = "tls")]
pub use tls::TlsFiles;

/// A broker, as Busway uses it. Connecting to one creates nothing in it.
#[async_trait]
pub trait Transport: Any + Debug + Send + Sync {
    /// What this transport can do, and the batches that suit it.
    fn limits(&self) -> Limits;

    /// Creates, or looks for, whatever all queues share. Many processes may call it at once.
    async fn prepare(&self, setup: Setup) -> Result<(), BrokerError>;

    /// Creates, or looks for, a queue with its dead-letter queue, and changes its subscriptions.
    ///
    /// Once this returns, every publish from any process follows the change. Subscriptions that
    /// `queue` does not mention stay. Many processes may call it at once. Under [`Setup::Verify`],
    /// a queue or a subscription that is absent is `Missing`.
    async fn declare(&self, queue: &QueueSpec, setup: Setup) -> Result<(), BrokerError>;

    /// Refuses an envelope that this broker can never hold, without asking the broker.
    ///
    /// The core calls it where the application sends, also for a message that first waits in a
    /// store, or until its handler has succeeded. `send` must itself refuse whatever this refuses.
    fn check(&self, _envelope: &Envelope) -> Result<(), BrokerError> {
        Ok(())
    }

    /// Stores each envelope, and gives one result for each, in order.
    ///
    /// `Ok` means that the broker has it. Each queue gets its envelopes in the batch's order, and
    /// one that is refused must not fail the others.
    /// The core declares a queue before it first sends to it. An envelope for one that has gone
    /// since is either kept for it, or fails alone as `Missing`.
    async fn send(&self, batch: &[Outgoing]) -> Vec<Result<Accepted, BrokerError>>;

    /// Stores an envelope without waiting, or gives it back to be sent in a batch. It is for a
    /// broker in the process, which has no round trip to share.
    #[expect(clippy::result_large_err, reason = "giving it back is the common case")]
    fn send_at_once(&self, outgoing: Outgoing) -> Result<Accepted, Outgoing> {
        Err(outgoing)
    }

    /// Opens a declared queue for one worker, which holds each message for `lease` at a time.
    async fn receiver(
        &self,
        queue: &str,
        lease: Duration,
    ) -> Result<Box<dyn Receiver>, BrokerError>;

    /// Opens a declared queue for its only reader, which takes messages in the order that they were
    /// stored or fell due. It begins with those that an earlier sole receiver left unsettled, however
    /// that ended, and is `Unavailable` for as long as it cannot.
    ///
    /// The core settles each batch before it fetches again, with `Done` or a dead successor, and
    /// never renews. Closing or dropping it leaves unsettled messages in their places.
    async fn sole_receiver(
        &self,
        _queue: &str,
        _lease: Duration,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        Err(BrokerError::refused("this transport cannot keep messages in order"))
    }

    /// Opens an inbox, which from then on gets the replies that are sent to `address`.
    async fn inbox(&self, _address: Uuid) -> Result<Box<dyn Inbox>, BrokerError> {
        Err(BrokerError::refused("this transport cannot carry replies"))
    }

    /// Sends replies. One whose inbox is gone is dropped, and is no error.
    async fn send_replies(&self, _batch: &[Reply]) -> Result<(), BrokerError> {
        Err(BrokerError::refused("this transport cannot carry replies"))
    }

    /// Every declared queue, with the events that it subscribes to.
    async fn queues(&self) -> Result<Vec<QueueSpec>, BrokerError>;

    /// How many messages a queue holds.
    async fn depth(&self, queue: &str) -> Result<Depth, BrokerError>;

    /// Opens a queue's dead letters.
    async fn dead_letters(&self, queue: &str) -> Result<Box<dyn DeadLetterCursor>, BrokerError>;

    /// The name under which a store keeps this broker's waiting messages. It holds no password.
    ///
    /// It is kept in the broker, so that processes agree on it however they reach the broker.
    /// `prepare` first sets it to the address in use, so that a broker which was rebuilt at the
    /// same address finds its messages again.
    async fn identity(&self) -> Result<String, BrokerError>;

    /// The queues that an operator has paused.
    async fn paused(&self) -> Result<Vec<String>, BrokerError> {
        Ok(Vec::new())
    }

    /// Pauses or resumes a declared queue, for every worker in every process. Each must hear of it
    /// at once, through [`pauses_may_change`](Self::pauses_may_change).
    async fn set_paused(&self, _queue: &str, _paused: bool) -> Result<(), BrokerError> {
        Err(BrokerError::refused("this transport cannot pause a queue"))
    }

    /// Waits until [`paused`](Self::paused) may no longer give `known`.
    async fn pauses_may_change(&self, _known: &[String]) {
        tokio::time::sleep(self.limits().poll).await;
    }

    /// What an operator should know about the server.
    async fn diagnose(&self) -> Result<Vec<Finding>, BrokerError> {
        Ok(Vec::new())
    }

    /// Whether the queues are in the database of `store`, so that its transactions can
    /// [send straight into them](Self::send_in). Both have been prepared.
    async fn shares_database(&self, _store: &dyn Store) -> Result<bool, BrokerError> {
        Ok(false)
    }

    /// Stores a batch inside the transaction of `connection`, which may be the application's own.
    /// A connection of another type, or to another database, is refused.
    async fn send_in(
        &self,
        _connection: &mut Connection,
        _batch: &[Outgoing],
    ) -> Result<(), BrokerError> {
        Err(BrokerError::refused("this transport cannot join a transaction"))
    }

    /// The store that this broker doubles as, if it does.
    fn store(&self) -> Option<Arc<dyn Store>> {
        None
    }

    /// The broker's kind, for the `messaging.system` attribute of spans.
    fn system(&self) -> &'static str {
        "busway"
    }

    /// The clock that a bus on this transport follows.
    fn clock(&self) -> Clock {
        Clock::system()
    }
}

/// What a transport can do, and the batches that suit it.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most envelopes in one [`Transport::send`].
    pub send_batch: usize,
    /// How many calls of [`Transport::send`] may be under way at once.
    pub sends_in_flight: usize,
    /// The most messages to ask of one [`Receiver::fetch`].
    pub fetch_batch: usize,
    /// How many calls of [`Receiver::fetch`] may be under way at once on one receiver.
    pub fetches_in_flight: usize,
    /// The longest delay that the broker keeps to.
    pub max_delay: Duration,
    /// Whether the broker can hold back an event and fan it out when it falls due. If not, the
    /// transport is given no delayed event: the core keeps those in the store's waiting list.
    pub delays_events: bool,
    /// Whether [`Transport::send`], once it has failed an envelope, fails with the same error every
    /// later one of the batch that has the same destination and partition key. If not, the core
    /// gives it one message of each key at a time.
    pub keeps_key_order: bool,
    /// Whether the broker is in the process, and starts empty under an identity that earlier runs
    /// had. The core then relays a stored message only once this run has a worker for it.
    pub starts_empty: bool,
    /// How often an idle worker looks at its queue in case a signal was lost, unless the
    /// endpoint says otherwise.
    pub poll: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            send_batch: 512,
            sends_in_flight: 2,
            fetch_batch: 512,
            fetches_in_flight: 1,
            max_delay: MAX_DELAY,
            delays_events: false,
            keeps_key_order: false,
            starts_empty: false,
            poll: Duration::from_secs(5),
        }
    }
}
