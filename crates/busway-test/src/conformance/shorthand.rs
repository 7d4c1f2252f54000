use std::time::Duration;

use busway::async_trait;
use busway::store::{
    Answer, BrokerError, Changes, Depth, GroupedEntry, List, Receiver, ReceiverOptions, Store,
    TimedChange,
};

/// Short ways to use a store's lists, for the tests that a store has beside the suites.
#[async_trait]
pub trait StoreExt: Store {
    /// Changes a timed list, and fails if any of the changes does.
    async fn change_timed(
        &self,
        list: &str,
        changes: &[TimedChange],
    ) -> Result<Vec<Answer>, BrokerError> {
        self.apply(Changes::Timed(list, changes), None).await.into_iter().collect()
    }

    /// Adds entries to a grouped list, and fails if any of them does.
    async fn append(&self, list: &str, entries: &[GroupedEntry]) -> Result<(), BrokerError> {
        self.apply(Changes::Grouped(list, entries), None)
            .await
            .into_iter()
            .try_for_each(|it| it.map(drop))
    }

    /// Opens a timed list.
    async fn open_timed(
        &self,
        list: &str,
        lease: Duration,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        self.receiver(&List::Timed(list.into()), ReceiverOptions::new(lease)).await
    }

    /// Opens a grouped list.
    async fn open_grouped(
        &self,
        list: &str,
        lease: Duration,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        self.receiver(&List::Grouped(list.into()), ReceiverOptions::new(lease)).await
    }

    /// Counts a grouped list's messages.
    async fn depth_of_grouped(&self, list: &str) -> Result<Depth, BrokerError> {
        self.depth(&List::Grouped(list.into())).await
    }
}

impl<S: Store + ?Sized> StoreExt for S {}
