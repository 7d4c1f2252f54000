//! Shares out a store's transactions, so that one endpoint's slow handlers cannot take them all.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The transactions that the endpoints of one bus draw on.
pub(crate) struct Shares {
    common: Arc<Semaphore>,
    /// At most half of the transactions are reserved, however many endpoints there are.
    may_set_aside: Arc<Semaphore>,
}

/// One endpoint's right to a transaction of its own, and to the common ones.
#[derive(Clone)]
pub(crate) struct Share {
    own: Arc<Semaphore>,
    common: Arc<Semaphore>,
}

impl Shares {
    pub(crate) fn new(capacity: usize) -> Self {
        let capacity = capacity.min(Semaphore::MAX_PERMITS);
        let (common, may_set_aside) = (Semaphore::new(capacity), Semaphore::new(capacity / 2));
        Self { common: Arc::new(common), may_set_aside: Arc::new(may_set_aside) }
    }

    pub(crate) fn share(&self) -> Share {
        Share { own: Arc::new(Semaphore::new(1)), common: Arc::clone(&self.common) }
    }

    /// Reserves one of the common transactions for an endpoint, until the future is dropped.
    pub(crate) fn set_one_aside(&self) -> impl Future<Output = ()> + use<> {
        let (allowed, common) = (Arc::clone(&self.may_set_aside), Arc::clone(&self.common));
        async move {
            let _held = (allowed.acquire().await, common.acquire().await);
            std::future::pending().await
        }
    }
}

impl Share {
    /// Waits for the right to begin a transaction. It gives `None` only if the semaphores were
    /// closed, which nothing does.
    pub(crate) async fn take(&self) -> Option<OwnedSemaphorePermit> {
        tokio::select! {
            biased;
            own = Arc::clone(&self.own).acquire_owned() => own.ok(),
            common = Arc::clone(&self.common).acquire_owned() => common.ok(),
        }
    }
}
