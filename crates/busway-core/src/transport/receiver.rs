use std::time::Duration;

use async_trait::async_trait;

use super::BrokerError;
use crate::envelope::{Envelope, Headers};

/// A fetch takes no further message once those that it has taken add up to this much: 1 MiB.
pub const FETCH_BYTES: usize = 1 << 20;

/// One worker's hold on one queue.
///
/// The core fetches while it has room, and waits only after a fetch that came back short. It
/// never fetches and waits at once, but renews and settles beside either. It settles each
/// receipt once, also one that it has lost.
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
    /// It ends when any process sends, releases, retries or replays a message, or one falls due,
    /// and misses nothing that has happened since the last fetch began. The end of another worker's
    /// lease, and a foreign sender's message, may wait for the poll. It should not end while there
    /// is nothing to fetch.
    ///
    /// Where the broker hands over messages with its signal, return up to `max` of them and they
    /// count as a fetch. Otherwise return none, and a fetch follows. A stopping worker drops this
    /// future, which must leave nothing counted, and nothing held once `close` returns.
    async fn wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError>;

    /// Starts the lease of each receipt afresh, and returns those that are no longer ours.
    async fn renew(&self, receipts: &[Receipt]) -> Result<Vec<Receipt>, BrokerError>;

    /// As [`renew`](Self::renew), while handlers block every thread of the application's runtime.
    ///
    /// The core calls it on the [`standby_runtime`](super::standby_runtime). It must not wait for
    /// a task, socket, timer or lock of the other calls, since nothing is driving those.
    async fn renew_on_standby(&self, receipts: &[Receipt]) -> Result<Vec<Receipt>, BrokerError> {
        self.renew(receipts).await
    }

    /// For a broker that takes a message back after some time, however often it is renewed: asks
    /// it to allow `wanted`, and gives the limit if that is known to be shorter.
    ///
    /// The core calls it before the first fetch and after each renewal, and times handlers out
    /// before the limit. It must not block.
    fn hold_limit(&self, _wanted: Duration) -> Option<Duration> {
        None
    }

    /// Carries out each outcome.
    ///
    /// A receipt that is no longer ours, or is already settled, is passed over without an error:
    /// after an error the core sends the same batch again. [`Outcome::Done`] alone may skip that
    /// check, since its message was handled whoever holds it now. The core keeps `Done` in
    /// batches of its own, so that it never waits behind a copy.
    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError>;

    /// Returns once no crash of this process can undo a settlement, where `settle` does not wait
    /// for the broker, and once a [window](Self::set_window) of zero has handed back what was
    /// pushed. The core calls it before it runs a message that may kill the process.
    async fn flush(&self) -> Result<(), BrokerError> {
        Ok(())
    }

    /// Says how many unsettled messages the worker wants to hold, for a broker that pushes them.
    ///
    /// It is called before the first fetch, and as the handlers' pace changes. Zero means that the
    /// worker is stopping or paused, and may not fetch again for long: what the broker has pushed
    /// and no fetch has returned should go back. It must not block.
    fn set_window(&self, _messages: usize) {}

    /// Hands back, uncounted, whatever was taken from the broker and never returned from `fetch`
    /// or `wait`, and leaves nothing of this receiver in the broker. It is the last call.
    async fn close(&self) -> Result<(), BrokerError> {
        Ok(())
    }
}

/// Whether a fetch may have left messages behind. A broker can only estimate their size, so half
/// of the limit counts as reaching it.
pub(crate) fn is_full(batch: &[Delivery], max: usize) -> bool {
    batch.len() >= max || batch.iter().map(|d| d.envelope.size()).sum::<usize>() >= FETCH_BYTES / 2
}

/// A message that a worker holds.
#[derive(Clone, Debug)]
pub struct Delivery {
    /// The message. If it came with no id, the transport gives it the broker's own, if any.
    pub envelope: Envelope,
    /// What renews and settles it.
    pub receipt: Receipt,
    /// How often this entry was delivered before and never settled, as counted by the broker.
    /// A successor starts from zero.
    pub redeliveries: u32,
}

/// Names one delivery of one entry. Only the transport that made it reads its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Receipt {
    /// Which entry: a stream id, a row id, a delivery tag.
    pub entry: u128,
    /// Which delivery of it. It never repeats for an entry, not even after a release.
    pub turn: u64,
}

/// What is to become of one delivery.
#[derive(Clone, Debug)]
pub struct Settlement {
    /// The delivery.
    pub receipt: Receipt,
    /// What becomes of it.
    pub outcome: Outcome,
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
