use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::answer::Answer;
use super::coalesce::{Batched, Coalescer};
use crate::store::{MarkChange, MarkState, Store, WaitingChange};
use crate::transport::deadline::{self, within};
use crate::transport::{BrokerError, BrokerErrorKind, Setup};

const BATCH: usize = 512;
const LANES: usize = 2;
const PURGE_BATCH: usize = 2000;
const LONGEST_BETWEEN_PURGES: Duration = Duration::from_secs(60);

/// A store, as one bus uses it.
pub(crate) struct StoreGateway {
    pub(crate) store: Arc<dyn Store>,
    /// The name of this bus's waiting list.
    pub(crate) bus: String,
    setup: Setup,
    marks: Coalescer<Marks>,
    waiting: Coalescer<WaitingList>,
    /// Unset until this bus has marks to purge, so that one which has none makes no queries.
    purge_interval: watch::Sender<Option<Duration>>,
}

impl StoreGateway {
    pub(super) async fn open(
        store: Arc<dyn Store>,
        bus: String,
        setup: Setup,
    ) -> Result<Self, BrokerError> {
        within(deadline::SETUP, store.prepare(setup)).await?;
        let prepared = || Prepared { store: Arc::clone(&store), setup };
        Ok(Self {
            marks: Coalescer::new(Marks(prepared()), BATCH, LANES),
            waiting: Coalescer::new(WaitingList(prepared(), bus.clone()), BATCH, LANES),
            purge_interval: watch::Sender::new(None),
            store,
            bus,
            setup,
        })
    }

    pub(crate) fn mark(&self, change: MarkChange) -> Answer<MarkState> {
        self.marks.submit(change)
    }

    pub(crate) fn change_waiting(&self, change: WaitingChange) -> Answer<bool> {
        self.waiting.submit(change)
    }

    pub(crate) async fn prepare_again(&self) -> Result<(), BrokerError> {
        within(deadline::SETUP, self.store.prepare(self.setup)).await
    }

    /// Has marks purged often enough for ones that are kept for `retention`.
    pub(crate) fn expect_marks(&self, retention: Duration) {
        let wanted = retention.clamp(Duration::from_secs(1), LONGEST_BETWEEN_PURGES);
        self.purge_interval.send_if_modified(|interval| {
            interval.is_none_or(|interval| wanted < interval) && {
                *interval = Some(wanted);
                true
            }
        });
    }

    pub(crate) async fn purge_forever(&self) {
        let mut interval = self.purge_interval.subscribe();
        loop {
            let pause = interval.borrow_and_update().unwrap_or(Duration::MAX);
            if tokio::time::timeout(pause, interval.changed()).await.is_err()
                && let Err(error) = self.purge().await
            {
                tracing::warn!(%error, "old marks could not be purged");
            }
        }
    }

    async fn purge(&self) -> Result<(), BrokerError> {
        while within(deadline::CALL, self.store.purge(PURGE_BATCH)).await? >= PURGE_BATCH {
            tokio::task::yield_now().await;
        }
        Ok(())
    }
}

struct Prepared {
    store: Arc<dyn Store>,
    setup: Setup,
}

impl Prepared {
    /// Creates the store's tables again if they have gone, for the next try of a batch.
    async fn mend<R: Sync>(&self, results: &[Result<R, BrokerError>]) {
        let mut errors = results.iter().filter_map(|result| result.as_ref().err());
        if errors.any(|error| error.kind() == BrokerErrorKind::Missing) {
            // If this fails, so will the next try of the batch, and that reports it.
            let _ = self.store.prepare(self.setup).await;
        }
    }
}

struct Marks(Prepared);

impl Batched for Marks {
    type Request = MarkChange;
    type Reply = MarkState;

    async fn call(&self, batch: &[MarkChange]) -> Vec<Result<MarkState, BrokerError>> {
        let results = match self.0.store.mark(batch).await {
            Ok(states) => states.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error); batch.len()],
        };
        self.0.mend(&results).await;
        results
    }

    fn key(change: &MarkChange) -> Option<impl Hash + Eq> {
        Some(change.key)
    }
}

struct WaitingList(Prepared, String);

impl Batched for WaitingList {
    type Request = WaitingChange;
    type Reply = bool;

    async fn call(&self, batch: &[WaitingChange]) -> Vec<Result<bool, BrokerError>> {
        let results = self.0.store.change_waiting_each(&self.1, batch).await;
        self.0.mend(&results).await;
        results
    }

    fn size(change: &WaitingChange) -> usize {
        match change {
            WaitingChange::Add { envelope, .. } | WaitingChange::Tick { envelope, .. } => {
                envelope.size()
            }
            WaitingChange::Cancel { .. } => 0,
        }
    }

    fn key(change: &WaitingChange) -> Option<impl Hash + Eq> {
        match change {
            WaitingChange::Tick { name, .. } => Some(&**name),
            other => other.key(),
        }
    }

    /// A repeated cancel would deny that the first one won.
    fn repeatable(change: &WaitingChange) -> bool {
        !change.is_cancel()
    }
}
