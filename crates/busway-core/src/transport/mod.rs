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
//! - A queue's name is an endpoint's (`[a-z][a-z0-9_-]*`, up to 32 bytes), which for a
//!   [priority](crate::envelope::Priority::queue_of) follows `_high_` or `_low_`. Names with a dot
//!   are therefore free for a transport's own use.

mod capabilities;
mod inbox;
mod outgoing;
mod queue;

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;

use crate::envelope::Envelope;
use crate::store::Store;

pub use crate::backend::*;
pub use capabilities::{Capabilities, Identity};
pub use inbox::inbox;
pub use outgoing::{Accepted, Destination, Outgoing};
pub use queue::{QueueName, QueueSpec};

/// A broker, as Busway uses it. Connecting to one creates nothing in it.
#[async_trait]
pub trait Transport: Admin<str, QueueSpec> + Any + Debug {
    /// What this transport can do, and the batches that suit it.
    fn capabilities(&self) -> Capabilities;

    /// Creates, or looks for, whatever all queues share, and says which broker this is. Many
    /// processes may call it at once.
    async fn prepare(&self, setup: Setup) -> Result<Identity, BrokerError>;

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
    ///
    /// A `transaction` is given only if the transport and the store name the same
    /// [database](Identity::database). It may be the application's own. The batch is then stored
    /// inside it and may fail as a whole, as it must if the connection is to another database.
    async fn send(
        &self,
        batch: &[Outgoing],
        transaction: Option<&mut Connection>,
    ) -> Vec<Result<Accepted, BrokerError>>;

    /// Opens a queue for one worker. Unless it is an inbox, it has been declared.
    async fn receiver(
        &self,
        queue: &str,
        options: ReceiverOptions,
    ) -> Result<Box<dyn Receiver>, BrokerError>;

    /// The store that this broker doubles as, if it does.
    fn store(&self) -> Option<Arc<dyn Store>> {
        None
    }
}
