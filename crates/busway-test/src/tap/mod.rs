//! A transport and a store that pass their calls through a tap, which may watch or spoil them.
//!
//! ```
//! use std::sync::Arc;
//!
//! use busway::transport::{Accepted, BrokerError, Outgoing, Transport};
//! use busway::{Bus, MemoryTransport, async_trait};
//! use busway_test::tap::{Answer, Tap, tapped};
//!
//! #[derive(Debug)]
//! struct Outage;
//!
//! #[async_trait]
//! impl Tap for Outage {
//!     async fn send(&self, _: &dyn Transport, batch: &[Outgoing]) -> Vec<Answer<Accepted>> {
//!         vec![Err(BrokerError::unavailable("the broker is down")); batch.len()]
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), busway::Error> {
//! let bus = Bus::builder(tapped(Arc::new(MemoryTransport::new()), Arc::new(Outage))).await?;
//! # Ok(())
//! # }
//! ```

// A wrapper that fell back on one of the seams' default methods would hide what the real transport
// or store does, so a lint makes each wrapper name every method.
mod receiver;
mod store;
mod transport;

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use busway::async_trait;
use busway::store::Store;
use busway::transport::{
    Accepted, BrokerError, Capabilities, Delivery, Outgoing, Receipt, Receiver, Renewal, Runtime,
    Settlement, Transport,
};

pub use store::{StoreCall, StoreTap, tapped_store};
pub use transport::{tapped, tapped_by};

/// What a call on a transport or a store gives.
pub type Answer<T> = Result<T, BrokerError>;

/// Stands in the calls of a transport or a receiver. Each method by default passes its call on.
#[async_trait]
pub trait Tap: Debug + Send + Sync + 'static {
    /// Stands in [`Transport::capabilities`].
    fn capabilities(&self, inner: &dyn Transport) -> Capabilities {
        inner.capabilities()
    }

    /// Stands in [`Transport::store`].
    fn store(&self, inner: &dyn Transport) -> Option<Arc<dyn Store>> {
        inner.store()
    }

    /// Stands in [`Transport::send`], unless that is of replies or inside a transaction.
    async fn send(&self, inner: &dyn Transport, batch: &[Outgoing]) -> Vec<Answer<Accepted>> {
        inner.send(batch, None).await
    }

    /// Stands in [`Receiver::fetch`].
    async fn fetch(&self, inner: &dyn Receiver, max: usize) -> Answer<Vec<Delivery>> {
        inner.fetch(max).await
    }

    /// Stands in [`Receiver::wait`].
    async fn wait(
        &self,
        inner: &dyn Receiver,
        max: usize,
        poll: Duration,
    ) -> Answer<Vec<Delivery>> {
        inner.wait(max, poll).await
    }

    /// Stands in [`Receiver::renew`]. On standby it must not wait for the test's timers or tasks.
    async fn renew(
        &self,
        inner: &dyn Receiver,
        receipts: &[Receipt],
        on: Runtime,
    ) -> Answer<Renewal> {
        inner.renew(receipts, on).await
    }

    /// Stands in [`Receiver::settle`].
    async fn settle(&self, inner: &dyn Receiver, batch: &[Settlement]) -> Answer<()> {
        inner.settle(batch).await
    }
}

/// Passes every method of `Admin` on to the field `inner`.
macro_rules! forward_admin {
    ($wrapper:ty: $queue:ty, $listed:ty) => {
        #[deny(clippy::missing_trait_methods)]
        #[async_trait]
        impl Admin<$queue, $listed> for $wrapper {
            async fn queues(&self) -> Answer<Vec<$listed>> {
                self.inner.queues().await
            }

            async fn depth(&self, queue: &$queue) -> Answer<Depth> {
                self.inner.depth(queue).await
            }

            async fn dead_letters(&self, queue: &$queue) -> Answer<Box<dyn DeadLetterCursor>> {
                self.inner.dead_letters(queue).await
            }

            async fn peek(&self, queue: &$queue, which: Peek<'_>) -> Answer<Vec<Scheduled>> {
                self.inner.peek(queue, which).await
            }

            async fn move_messages(&self, from: &$queue, to: &$queue, max: usize) -> Answer<usize> {
                self.inner.move_messages(from, to, max).await
            }

            async fn paused(&self, known: Option<&[String]>) -> Answer<Vec<String>> {
                self.inner.paused(known).await
            }

            async fn set_paused(&self, queue: &$queue, paused: bool) -> Answer<()> {
                self.inner.set_paused(queue, paused).await
            }

            async fn diagnose(&self) -> Answer<Vec<Finding>> {
                self.inner.diagnose().await
            }
        }

        impl std::fmt::Debug for $wrapper {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.inner.fmt(f)
            }
        }
    };
}
pub(crate) use forward_admin;
