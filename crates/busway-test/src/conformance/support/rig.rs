use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use busway::Clock;
use busway::observer::Ending;
use busway::store::Store;
use busway::transport::{Delivery, QueueSpec, Setup, Transport};
use busway::{BoxError, Bus, BusBuilder, Endpoint, Worker};
use futures_util::future::LocalBoxFuture;

use super::log::Log;
use super::messages::INBOX;
use super::probe::Probe;
use super::queue::Queue;
use super::spy::{Spy, Spying};
use super::time::SHORT_LEASE;
use crate::conformance::TransportFixture;
use crate::conformance::run::{Fixtures, SetUp};
use crate::tap::{Tap, tapped_by};

/// One fresh broker, and the ways to reach it. Each of them opens a connection of its own.
pub struct Rig {
    pub(crate) fixture: Arc<dyn TransportFixture>,
    clock: Clock,
    another: Box<dyn Fn() -> LocalBoxFuture<'static, Result<Rig, BoxError>>>,
}

impl<F: TransportFixture> SetUp<F> for Rig {
    async fn set_up(fixtures: Fixtures) -> Result<Self, BoxError> {
        let fixture = fixtures.create::<F>().await?;
        let clock = fixture.connect().await?.capabilities().clock;
        let another = move || Box::pin(<Self as SetUp<F>>::set_up(fixtures.clone())) as _;
        Ok(Self { fixture, clock, another: Box::new(another) })
    }
}

impl Rig {
    pub(crate) fn now(&self) -> SystemTime {
        self.clock.now()
    }

    /// A second broker of the same kind.
    pub(crate) async fn another_broker(&self) -> Result<Self, BoxError> {
        (self.another)().await
    }

    /// A prepared transport.
    pub(crate) async fn transport(&self) -> Result<Arc<dyn Transport>, BoxError> {
        let transport = self.fixture.connect().await?;
        transport.prepare(Setup::Create).await?;
        Ok(transport)
    }

    /// A declared queue.
    pub(crate) async fn queue(&self, name: &str) -> Result<Queue, BoxError> {
        self.subscriber(name, &[]).await
    }

    /// A declared queue that subscribes to `events`.
    pub(crate) async fn subscriber(&self, name: &str, events: &[&str]) -> Result<Queue, BoxError> {
        let transport = self.transport().await?;
        let events = events.iter().copied();
        transport.declare(&QueueSpec::new(name).subscribing(events), Setup::Create).await?;
        Ok(Queue { transport, name: name.to_owned() })
    }

    pub(crate) async fn bus(&self) -> Result<Bus, BoxError> {
        Ok(self.builder(self.fixture.connect().await?).await?.await?)
    }

    pub(crate) async fn packing_bus(&self) -> Result<Bus, BoxError> {
        Ok(self.builder(self.fixture.connect().await?).await?.packing().await?)
    }

    pub(crate) async fn bus_with_history(&self) -> Result<Bus, BoxError> {
        Ok(self.builder(self.fixture.connect().await?).await?.history(super::time::AN_HOUR).await?)
    }

    async fn builder(&self, transport: Arc<dyn Transport>) -> Result<BusBuilder, BoxError> {
        let builder = Bus::builder(transport);
        let builder = if self.fixture.packs() { builder.packing() } else { builder };
        Ok(match self.fixture.separate_store().await? {
            Some(store) => builder.store(store),
            None => builder,
        })
    }

    /// A worker with a bus of its own.
    pub(crate) async fn start(&self, endpoint: Endpoint) -> Result<Worker, BoxError> {
        Ok(self.bus().await?.start(endpoint).await?)
    }

    /// A worker whose calls on its queue are logged.
    pub(crate) async fn start_spied(&self, endpoint: Endpoint) -> Result<(Worker, Spy), BoxError> {
        let spy = Spy::new();
        let transport = tapped_at_inbox(self.fixture.connect().await?, Arc::new(Spying::new(&spy)));
        Ok((self.builder(transport).await?.await?.start(endpoint).await?, spy))
    }

    /// A worker that logs each duplicate that it skips.
    pub(crate) async fn start_noting_duplicates(
        &self,
        endpoint: Endpoint,
    ) -> Result<(Worker, Log<()>), BoxError> {
        let (duplicates, builder) =
            (Log::new(), self.builder(self.fixture.connect().await?).await?);
        let log = duplicates.clone();
        let builder = builder.observer(move |report| {
            if report.ending == Ending::Duplicate {
                log.push(());
            }
        });
        Ok((builder.await?.start(endpoint).await?, duplicates))
    }

    pub(crate) fn probe(&self) -> Probe {
        Probe::new(self.clock.clone())
    }

    /// Takes a message and then vanishes, as a worker that is killed does.
    pub(crate) async fn crash_holding_one(&self, queue: &str) -> Result<Delivery, BoxError> {
        self.queue(queue).await?.open_with_lease(SHORT_LEASE).await?.polling().take_one().await
    }

    /// Stops the worker of the inbox, and checks that nothing is left there but so many dead letters.
    pub(crate) async fn finish(&self, worker: Worker, dead: u64) -> Result<(), BoxError> {
        worker.shutdown().await?;
        self.queue(INBOX).await?.expect_only_dead(dead).await
    }

    /// The store that [`bus`](Self::bus) uses.
    pub(crate) async fn store(&self) -> Result<Arc<dyn Store>, BoxError> {
        match self.fixture.separate_store().await? {
            Some(store) => Ok(store),
            None => Ok(self.fixture.connect().await?.store().ok_or(NO_STORE)?),
        }
    }
}

const NO_STORE: &str = "this transport is not a store: run the suite on Paired<Broker, Store>";

impl fmt::Debug for Rig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rig").finish_non_exhaustive()
    }
}

/// Taps a transport's sends, and its receivers of the endpoint that most scenarios use.
pub(crate) fn tapped_at_inbox(inner: Arc<dyn Transport>, tap: Arc<dyn Tap>) -> Arc<dyn Transport> {
    tapped_by(inner, Arc::clone(&tap), move |queue, _| (queue == INBOX).then(|| Arc::clone(&tap)))
}
