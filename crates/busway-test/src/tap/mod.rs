//! A transport and a store that pass their calls through a tap, which may watch or spoil them.
//!
//! A wrapper that fell back on one of the seams' default methods would hide what the real transport
//! or store does, so a lint makes each wrapper name every method.

mod receiver;
mod store;
mod transaction;
mod transport;

use std::fmt::Debug;
use std::time::Duration;

use busway::async_trait;
use busway::transport::{
    Accepted, BrokerError, Delivery, Outgoing, Receipt, Receiver, Settlement, Transport,
};

pub(crate) use store::{StoreCall, StoreTap, tapped_store};
pub(crate) use transport::{tapped, tapped_by};

pub(crate) type Answer<T> = Result<T, BrokerError>;

/// Stands in the calls of a transport or a receiver.
#[async_trait]
pub(crate) trait Tap: Debug + Send + Sync + 'static {
    async fn send(&self, inner: &dyn Transport, batch: &[Outgoing]) -> Vec<Answer<Accepted>> {
        inner.send(batch).await
    }

    /// By default it gives the message back, so that `send` sees every one.
    #[expect(clippy::result_large_err, reason = "the seam's own signature")]
    fn send_at_once(&self, _inner: &dyn Transport, one: Outgoing) -> Result<Accepted, Outgoing> {
        Err(one)
    }

    async fn fetch(&self, inner: &dyn Receiver, max: usize) -> Answer<Vec<Delivery>> {
        inner.fetch(max).await
    }

    async fn wait(
        &self,
        inner: &dyn Receiver,
        max: usize,
        poll: Duration,
    ) -> Answer<Vec<Delivery>> {
        inner.wait(max, poll).await
    }

    async fn renew(&self, inner: &dyn Receiver, receipts: &[Receipt]) -> Answer<Vec<Receipt>> {
        inner.renew(receipts).await
    }

    /// It runs on another runtime, so it must not wait for the test's timers or tasks.
    async fn renew_on_standby(
        &self,
        inner: &dyn Receiver,
        receipts: &[Receipt],
    ) -> Answer<Vec<Receipt>> {
        inner.renew_on_standby(receipts).await
    }

    async fn settle(&self, inner: &dyn Receiver, batch: &[Settlement]) -> Answer<()> {
        inner.settle(batch).await
    }
}
