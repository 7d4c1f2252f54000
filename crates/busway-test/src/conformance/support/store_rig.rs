use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use busway::BoxError;
use busway::Clock;
use busway::store::{MarkAction, MarkChange, MarkState, Store, WaitingChange};
use busway::transport::{Due, Setup};
use uuid::Uuid;

use super::envelopes::numbered;
use super::reader::Reader;
use super::time::AN_HOUR;
use crate::conformance::StoreFixture;
use crate::conformance::run::{Fixtures, SetUp};

/// One fresh store, and the ways to reach it. Each of them opens a connection of its own.
pub struct StoreRig {
    pub(crate) fixture: Arc<dyn StoreFixture>,
    clock: Clock,
}

impl<F: StoreFixture> SetUp<F> for StoreRig {
    async fn set_up(fixtures: Fixtures) -> Result<Self, BoxError> {
        let fixture = fixtures.create::<F>().await?;
        Ok(Self { clock: fixture.clock(), fixture })
    }
}

impl StoreRig {
    pub(crate) fn now(&self) -> SystemTime {
        self.clock.now()
    }

    /// The present, cut to whole milliseconds as a tick is.
    pub(crate) fn this_millisecond(&self) -> SystemTime {
        let since_epoch = self.now().duration_since(UNIX_EPOCH).unwrap_or_default();
        UNIX_EPOCH + Duration::from_millis(since_epoch.as_millis() as u64)
    }

    /// A prepared store.
    pub(crate) async fn store(&self) -> Result<Arc<dyn Store>, BoxError> {
        let store = self.fixture.connect_store().await?;
        store.prepare(Setup::Create).await?;
        Ok(store)
    }

    /// An attempt of its own at the message that every such attempt shares.
    pub(crate) async fn attempt(&self) -> Result<Attempt, BoxError> {
        Ok(Attempt { store: self.store().await?, owner: self.clock.new_id() })
    }

    pub(crate) async fn list(&self) -> Result<WaitingList, BoxError> {
        self.list_of("amqp://broker.example:5672/shop").await
    }

    pub(crate) async fn list_of(&self, bus: &'static str) -> Result<WaitingList, BoxError> {
        Ok(WaitingList { store: self.store().await?, bus })
    }
}

impl fmt::Debug for StoreRig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreRig").finish_non_exhaustive()
    }
}

pub(crate) struct Attempt {
    store: Arc<dyn Store>,
    owner: Uuid,
}

impl Attempt {
    pub(crate) async fn mark(&self, action: MarkAction) -> Result<MarkState, BoxError> {
        only(self.mark_all([(0, action)]).await?)
    }

    /// Changes the marks of several numbered messages in one call.
    pub(crate) async fn mark_all(
        &self,
        changes: impl IntoIterator<Item = (u32, MarkAction)>,
    ) -> Result<Vec<MarkState>, BoxError> {
        let change = |(number, action): (u32, _)| MarkChange {
            key: Uuid::from_u128(number.into()),
            owner: self.owner,
            action,
        };
        Ok(self.store.mark(&Vec::from_iter(changes.into_iter().map(change))).await?)
    }
}

/// The waiting list of one bus.
pub(crate) struct WaitingList {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) bus: &'static str,
}

impl WaitingList {
    pub(crate) async fn change(&self, change: WaitingChange) -> Result<bool, BoxError> {
        only(self.store.change_waiting(self.bus, &[change]).await?)
    }

    pub(crate) async fn open(&self) -> Result<Reader, BoxError> {
        self.open_with_lease(AN_HOUR).await
    }

    pub(crate) async fn open_with_lease(&self, lease: Duration) -> Result<Reader, BoxError> {
        Ok(Reader::new(self.store.waiting(self.bus, lease).await?, 100))
    }

    /// The keys that can still be cancelled, soonest first.
    pub(crate) async fn keys(&self) -> Result<Vec<String>, BoxError> {
        Ok(self.store.scheduled(self.bus, 100).await?.into_iter().map(|one| one.key).collect())
    }
}

pub(crate) fn add(due: Due, number: u32) -> WaitingChange {
    WaitingChange::Add { key: None, due, envelope: numbered(number) }
}

pub(crate) fn add_keyed(key: &str, due: Due, number: u32) -> WaitingChange {
    WaitingChange::Add { key: Some(key.to_owned()), due, envelope: numbered(number) }
}

pub(crate) fn cancel(key: &str) -> WaitingChange {
    WaitingChange::Cancel { key: key.to_owned() }
}

pub(crate) fn tick(name: &str, tick: SystemTime, number: u32) -> WaitingChange {
    WaitingChange::Tick { name: name.to_owned(), tick, envelope: numbered(number) }
}

fn only<T: fmt::Debug>(answers: Vec<T>) -> Result<T, BoxError> {
    let [answer] = answers.try_into().map_err(|all| format!("one change was answered {all:?}"))?;
    Ok(answer)
}
