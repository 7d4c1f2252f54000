use std::sync::Arc;
use std::time::Duration;

use busway::async_trait;
use busway::transport::{Delivery, Receipt, Receiver, Renewal, Runtime, Settlement};

use super::{Answer, Tap};

pub(super) fn tapped_receiver(inner: Box<dyn Receiver>, tap: Arc<dyn Tap>) -> Box<dyn Receiver> {
    Box::new(TappedReceiver { inner, tap })
}

struct TappedReceiver {
    inner: Box<dyn Receiver>,
    tap: Arc<dyn Tap>,
}

#[deny(clippy::missing_trait_methods)]
#[async_trait]
impl Receiver for TappedReceiver {
    async fn fetch(&self, max: usize) -> Answer<Vec<Delivery>> {
        self.tap.fetch(&*self.inner, max).await
    }

    async fn wait(&self, max: usize, poll: Duration) -> Answer<Vec<Delivery>> {
        self.tap.wait(&*self.inner, max, poll).await
    }

    async fn renew(&self, receipts: &[Receipt], on: Runtime) -> Answer<Renewal> {
        self.tap.renew(&*self.inner, receipts, on).await
    }

    async fn settle(&self, batch: &[Settlement]) -> Answer<()> {
        self.tap.settle(&*self.inner, batch).await
    }

    async fn flush(&self) -> Answer<()> {
        self.inner.flush().await
    }

    fn set_window(&self, messages: usize) {
        self.inner.set_window(messages);
    }

    async fn close(&self) -> Answer<()> {
        self.inner.close().await
    }
}
