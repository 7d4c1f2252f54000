use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::BrokerError;
use crate::envelope::{Envelope, Headers};

/// A fetch takes no further message once those that it has taken add up to this much: 1 MiB.
pub const FETCH_BYTES: usize = 1 << 20;

/// How often an idle worker looks at its queue, unless the backend or the endpoint says otherwise.
pub const DEFAULT_POLL: Duration = Duration::from_secs(5);

/// One worker's consumer of one queue of a transport, or of one list of a store.
///
/// The core fetches while it has room, and waits only after a fetch that was not full. It never
/// fetches and waits at the same time, but may renew and settle during either. It settles each
/// receipt once, even one whose lease it has lost.
#[async_trait]
pub trait Receiver: Send + Sync {
    /// Takes up to `max` messages that are due, oldest first, without waiting for any.
    ///
    /// It stops early once it has about [`FETCH_BYTES`], so that large messages which follow small
    /// ones cannot flood the worker. After a batch that is short of both limits the core waits.
    ///
    /// Messages whose lease has run out are due again, and must come back even while new ones keep
    /// arriving. No entry is an error, whatever its bytes: the core dead-letters what it cannot
    /// read.
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError>;

    /// Waits until a fetch may find something, and no longer than `poll`.
    ///
    /// The wait ends when any process sends, releases, retries or replays a message, or one falls
    /// due. It must miss nothing since the last fetch began. An expired lease of another worker, or
    /// a message sent without Busway, may go unnoticed until the poll. The wait should not end
    /// while there is nothing to fetch.
    ///
    /// Where the broker hands over messages with its signal, return up to `max` of them and they
    /// count as a fetch. Otherwise return none, and a fetch follows. A stopping worker drops this
    /// future, which must leave nothing counted, and nothing held once `close` returns.
    async fn wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError>;

    /// Starts the lease of each receipt afresh, and says which are no longer ours.
    async fn renew(&self, receipts: &[Receipt], on: Runtime) -> Result<Renewal, BrokerError>;

    /// Carries out each outcome.
    ///
    /// A receipt that is no longer ours, or is already settled, is passed over without an error:
    /// after an error the core sends the same batch again. [`Outcome::Done`] alone may skip that
    /// check, since its message was handled whoever holds it now. The core keeps `Done` in
    /// batches of its own, so that it never waits behind a copy.
    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError>;

    /// Waits until no crash of this process can undo a settlement, which matters if `settle` does
    /// not wait for the broker, and until a [window](Self::set_window) of zero has returned all
    /// pushed messages. The core calls it before it runs a message that may kill the process.
    async fn flush(&self) -> Result<(), BrokerError> {
        Ok(())
    }

    /// Sets how many unsettled messages the worker wants to hold, as a prefetch count does.
    ///
    /// It is called before the first fetch, and as the handlers' pace changes. Zero means that the
    /// worker is stopping or paused, and may not fetch for a long time, so messages that the broker
    /// has pushed and no fetch has returned should go back. It must not block.
    fn set_window(&self, _messages: usize) {}

    /// Hands back, uncounted, whatever was taken from the broker and never returned from `fetch`
    /// or `wait`, and leaves nothing of this receiver in the broker. It is the last call.
    async fn close(&self) -> Result<(), BrokerError> {
        Ok(())
    }
}

/// How a receiver is to be opened.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ReceiverOptions {
    /// How long a message stays with this receiver unless it is renewed.
    pub lease: Duration,
    /// The longest that the worker may need to hold one message. It is for a broker that takes a
    /// message back after a fixed time despite renewals, and whose limit can be raised.
    pub longest_hold: Duration,
    /// Who else reads the queue. A store's lists are always shared.
    pub access: Access,
}

impl ReceiverOptions {
    /// A shared receiver with this lease.
    pub fn new(lease: Duration) -> Self {
        Self { lease, longest_hold: Duration::ZERO, access: Access::Shared }
    }

    /// The same, with another kind of access.
    pub fn with_access(self, access: Access) -> Self {
        Self { access, ..self }
    }
}

/// Who reads a queue. A transport is asked only for the kinds that its capabilities name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Any number of workers, each of which takes different messages.
    Shared,
    /// This receiver alone, which takes messages in the order that they were stored or fell due. It
    /// begins with those that an earlier exclusive receiver left unsettled, even by crashing, and
    /// fails with `Unavailable` for as long as it cannot get them.
    ///
    /// The core settles each batch before it fetches again, with `Done` or a dead successor, and
    /// never renews. Closing or dropping it leaves unsettled messages in their places.
    Exclusive,
    /// This receiver alone, in a queue for replies that it creates and that is named by a UUID.
    /// Nothing of that queue stays in the broker for long once the receiver or its process is gone.
    ///
    /// The core only ever waits on it. A dead connection must end the wait with an error, after
    /// which the core opens the same name again.
    Inbox,
}

/// The runtime that a renewal is called on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    /// The application's, like every other call.
    Application,
    /// The [`standby_runtime`](super::standby_runtime), because handlers block every thread of the
    /// application's. The renewal must not wait for a task, socket, timer or lock of the other
    /// calls, since nothing is driving those.
    Standby,
}

/// The answer to a renewal.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Renewal {
    /// The receipts that are no longer ours.
    pub lost: Vec<Receipt>,
    /// How long the broker lets one message be held, if that is known to be shorter than
    /// [`ReceiverOptions::longest_hold`]. The core times handlers out before it.
    pub hold_limit: Option<Duration>,
}

impl Renewal {
    /// A renewal that succeeded for all but the `lost` receipts.
    pub fn except(lost: Vec<Receipt>) -> Self {
        Self { lost, hold_limit: None }
    }
}

/// Whether a fetch may have left messages behind. A broker can only estimate their size, so half
/// of the limit counts as reaching it.
pub(crate) fn is_full(batch: &[Delivery], max: usize) -> bool {
    batch.len() >= max || batch.iter().map(|d| d.envelope.size()).sum::<usize>() >= FETCH_BYTES / 2
}

/// A message that a worker holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Delivery {
    /// The message. If it came with no id, the transport gives it the broker's own, if any.
    pub envelope: Envelope,
    /// The handle with which it is renewed and settled.
    pub receipt: Receipt,
    /// How often this entry was delivered before and never settled, as counted by the broker.
    /// A successor starts from zero.
    pub redeliveries: u32,
}

impl Delivery {
    /// A delivery of `envelope`, which was delivered `redeliveries` times before.
    pub fn new(envelope: Envelope, receipt: Receipt, redeliveries: u32) -> Self {
        Self { envelope, receipt, redeliveries }
    }
}

/// Names one delivery of one entry. Only the backend that made it reads its parts.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Receipt {
    /// Which entry: a stream id, a row id, a delivery tag.
    pub entry: u128,
    /// Which delivery of it. It never repeats for an entry, not even after a release.
    pub turn: u64,
    /// A `String` keeps the pointer thin, so that it fits in the padding after `turn`.
    token: Option<Arc<String>>,
}

impl Receipt {
    /// The receipt of one delivery of an entry.
    pub fn new(entry: u128, turn: u64) -> Self {
        Self { entry, turn, token: None }
    }

    /// Adds text that the backend needs in order to settle the delivery, such as the subject that
    /// takes its acknowledgement.
    pub fn with_token(self, token: String) -> Self {
        Self { token: Some(Arc::new(token)), ..self }
    }

    /// What [`with_token`](Self::with_token) added.
    pub fn token(&self) -> Option<&str> {
        self.token.as_deref().map(String::as_str)
    }
}

/// What is to become of one delivery.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settlement {
    /// The delivery.
    pub receipt: Receipt,
    /// What becomes of it.
    pub outcome: Outcome,
}

impl Settlement {
    /// Ends the delivery of `receipt` with `outcome`.
    pub fn new(receipt: Receipt, outcome: Outcome) -> Self {
        Self { receipt, outcome }
    }
}

/// How a delivery ends.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// Remove the message.
    Done,
    /// Hand the message back for any worker to take now. This delivery is not counted.
    Release,
    /// Store the successors, and only then remove the message. An event with several handlers
    /// has one for each handler that failed.
    Replace {
        /// The message as it was delivered, for a broker that cannot copy it in place.
        original: Box<Envelope>,
        /// At least one.
        successors: Vec<Successor>,
    },
}

/// A copy that takes a message's place.
///
/// It has the original's body, byte for byte, and its headers, also those that are not text.
/// The headers in `stamp` are set on top.
#[derive(Clone, Debug)]
pub enum Successor {
    /// A copy in the same queue.
    Retry {
        /// How long it waits in the broker: zero or more.
        after: Duration,
        /// The headers to set.
        stamp: Headers,
    },
    /// A copy in the queue's dead-letter queue.
    Dead {
        /// The headers to set.
        stamp: Headers,
    },
}
