//! Runs an application's endpoints in memory, on a clock that the test moves.

mod context;
mod database;
mod flow;
mod idle;
mod recorder;
mod step;

use std::fmt::{self, Display};
use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use busway::{Bus, BusBuilder, Clock, Endpoint, Message, SagaState, Worker};
use futures_util::FutureExt;
use serde::Deserialize;

use crate::tap::tapped_by;

pub use context::{Attempt, TestContext};
use database::Database;
pub use flow::{Dead, Flow};
pub(crate) use recorder::Recorder;
pub(crate) use step::Label;

/// Endpoints under test, with no broker and a virtual clock.
///
/// It dereferences to a [`Bus`], through which the test sends. If the test panics, the harness
/// prints the [`Flow`] of messages.
///
/// ```
/// # use busway::prelude::*;
/// # use std::time::Duration;
/// use busway_test::Harness;
///
/// #[derive(Debug, PartialEq, Serialize, Deserialize, Command)]
/// struct Remind { order: u64 }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), BoxError> {
/// let harness = Harness::start(Endpoint::new("mail").handle(async |_: Remind| {})).await;
/// harness.send(Remind { order: 7 }).after(Duration::from_hours(24)).await?;
///
/// harness.advance(Duration::from_hours(24)).await;
/// assert_eq!(harness.handled::<Remind>(), [Remind { order: 7 }]);
/// # Ok(())
/// # }
/// ```
pub struct Harness {
    bus: Bus,
    endpoints: Vec<String>,
    recorder: Recorder,
    /// A simulation has workers of its own, and prints the flow itself.
    worker: Option<Worker>,
    database: Option<Database>,
}

impl Harness {
    /// Pauses tokio's clock, and starts one endpoint or an array or `Vec` of them.
    ///
    /// # Panics
    ///
    /// If the endpoints cannot start, or the runtime has more threads than `#[tokio::test]` gives.
    pub async fn start(endpoints: impl IntoIterator<Item = Endpoint>) -> Self {
        Self::start_with(|bus| bus, endpoints).await
    }

    /// As [`start`](Self::start), with the application's own settings of the bus, such as routes.
    pub async fn start_with(
        configure: impl FnOnce(BusBuilder) -> BusBuilder,
        endpoints: impl IntoIterator<Item = Endpoint>,
    ) -> Self {
        idle::pause_clock();
        let (bus, recorder) = recorded_bus();
        Self::launch(configure(bus), endpoints.into_iter().collect(), recorder).await
    }

    /// As [`start`](Self::start), with `Tx` and `.in_tx` on the PostgreSQL or SQLite database at
    /// `database_url`.
    ///
    /// The clock then runs at its real speed while a handler or the test's own code does. It jumps
    /// only inside [`until_idle`](Self::until_idle) and [`advance`](Self::advance), between
    /// attempts.
    ///
    /// # Panics
    ///
    /// As `start` does, or if the database cannot be reached.
    pub async fn start_on(
        database_url: &str,
        endpoints: impl IntoIterator<Item = Endpoint>,
    ) -> Self {
        Self::start_on_with(database_url, |bus| bus, endpoints).await
    }

    /// As [`start_on`](Self::start_on), with the application's own settings of the bus.
    pub async fn start_on_with(
        database_url: &str,
        configure: impl FnOnce(BusBuilder) -> BusBuilder,
        endpoints: impl IntoIterator<Item = Endpoint>,
    ) -> Self {
        let (bus, recorder) = recorded_bus();
        let memory = recorder.transport().store().expect("the memory transport has a store");
        let database = Database::open(database_url, memory).await;
        let endpoints = endpoints.into_iter().map(|endpoint| database.paced(endpoint)).collect();
        // A worker that starts on a running clock would renew its leases from another thread, by
        // the time of day.
        idle::pause_clock();
        let bus = configure(bus).store(database.store());
        let mut harness = Self::launch(bus, endpoints, recorder).await;
        database.jumping(tokio::time::sleep(idle::TICK)).await;
        harness.database = Some(database);
        harness
    }

    pub(crate) async fn launch(
        bus: BusBuilder,
        endpoints: Vec<Endpoint>,
        recorder: Recorder,
    ) -> Self {
        let names = endpoints.iter().map(|endpoint| endpoint.name().to_owned()).collect();
        let bus = bus.await.unwrap_or_else(|error| panic!("{error}"));
        let worker = bus.start(endpoints).await.unwrap_or_else(|error| panic!("{error}"));
        Self { bus, endpoints: names, recorder, worker: Some(worker), database: None }
    }

    /// Leaves the endpoints to other workers. The bus still knows which of them takes each command.
    pub(crate) async fn stop_worker(&mut self) {
        if let Some(worker) = self.worker.take() {
            worker.shutdown().await.unwrap_or_else(|error| panic!("{error}"));
        }
    }

    /// Runs until each message that is due has been dealt with, and so has all that came of it.
    ///
    /// The clock moves as far as handlers and their retries need. It does not wait for what was
    /// sent with a delay, or for a saga's timeouts.
    ///
    /// # Panics
    ///
    /// If that never happens, as when handlers send in a circle.
    pub async fn until_idle(&self) {
        let wait = || idle::wait(&self.bus, &self.endpoints, &self.recorder);
        // On a running clock a look at the queues can miss a message that is between two of them,
        // so only a wait in which no handler ran is proof.
        self.recorder.bounded(async { while !self.jumping(wait()).await {} }).await;
    }

    /// Moves the clock by `time` and a millisecond, and runs whatever falls due on the way.
    ///
    /// # Panics
    ///
    /// If that takes more than 200,000 steps, as when handlers send in a circle.
    pub async fn advance(&self, time: Duration) {
        let wait = async { tokio::time::sleep(time.saturating_add(idle::TICK)).await };
        self.recorder.bounded(self.jumping(wait).map(drop)).await;
        if let Some(database) = &self.database {
            self.recorder.bounded(database.until_no_handler_runs()).await;
        }
    }

    /// Awaits `wait`, and says whether the clock was free to jump all along.
    async fn jumping(&self, wait: impl Future<Output = ()>) -> bool {
        match &self.database {
            Some(database) => database.jumping(wait).await,
            None => wait.map(|()| true).await,
        }
    }

    /// The time of day on the virtual clock.
    pub fn now(&self) -> SystemTime {
        self.recorder.transport().capabilities().clock.now()
    }

    /// Everything that has happened so far.
    pub fn flow(&self) -> Flow {
        self.recorder.flow()
    }

    /// See [`Flow::sent`].
    #[track_caller]
    pub fn sent<M: Message>(&self) -> Vec<M> {
        self.flow().sent()
    }

    /// See [`Flow::handled`].
    #[track_caller]
    pub fn handled<M: Message>(&self) -> Vec<M> {
        self.flow().handled()
    }

    /// See [`Flow::skipped`].
    #[track_caller]
    pub fn skipped<M: Message>(&self) -> Vec<M> {
        self.flow().skipped()
    }

    /// See [`Flow::dead`].
    #[track_caller]
    pub fn dead<M: Message>(&self) -> Vec<Dead<M>> {
        self.flow().dead()
    }

    /// The state of the saga with this key, unless it has not started or has finished.
    pub async fn saga<S: SagaState>(&self, key: impl Display) -> Option<S> {
        #[derive(Deserialize)]
        struct Record<S> {
            state: S,
        }
        let (key, admin) = (key.to_string(), self.bus.admin());
        let running = admin.sagas(Some(S::NAME), usize::MAX).await;
        let running = running.unwrap_or_else(|error| panic!("{error}"));
        let saga = running.into_iter().find(|saga| saga.id.key == key)?;
        match serde_json::from_str::<Record<S>>(&saga.record) {
            Ok(record) => Some(record.state),
            Err(error) => panic!("the saga `{}` {key:?} does not fit its type: {error}", S::NAME),
        }
    }
}

fn recorded_bus() -> (BusBuilder, Recorder) {
    let recorder = Recorder::new(Clock::seeded(SystemTime::now(), 0));
    let transport = tapped_by(recorder.transport(), Arc::new(recorder.clone()), |_, _| None);
    (recorder.bus(transport), recorder)
}

impl Deref for Harness {
    type Target = Bus;

    fn deref(&self) -> &Bus {
        &self.bus
    }
}

impl Drop for Harness {
    fn drop(&mut self) {
        if std::thread::panicking() && self.worker.is_some() {
            eprintln!("\nThe flow of messages:\n{}", self.flow());
        }
    }
}

impl fmt::Debug for Harness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Harness").field("endpoints", &self.endpoints).finish_non_exhaustive()
    }
}
