//! Runs an application's endpoints in memory, on a clock that the test moves.

mod flow;
mod idle;
mod recorder;
mod step;

use std::fmt::{self, Display};
use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use busway::{Bus, BusBuilder, Clock, Endpoint, Message, SagaState, Worker};
use serde::Deserialize;

use crate::tap::tapped_by;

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
        let recorder = Recorder::new(Clock::seeded(SystemTime::now(), 0));
        let transport = tapped_by(recorder.transport(), Arc::new(recorder.clone()), |_, _| None);
        let bus = configure(recorder.bus(transport));
        Self::launch(bus, endpoints.into_iter().collect(), recorder).await
    }

    pub(crate) async fn launch(
        bus: BusBuilder,
        endpoints: Vec<Endpoint>,
        recorder: Recorder,
    ) -> Self {
        let names = endpoints.iter().map(|endpoint| endpoint.name().to_owned()).collect();
        let bus = bus.await.unwrap_or_else(|error| panic!("{error}"));
        let worker = bus.start(endpoints).await.unwrap_or_else(|error| panic!("{error}"));
        Self { bus, endpoints: names, recorder, worker: Some(worker) }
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
        self.recorder.bounded(idle::wait(&self.bus, &self.endpoints, &self.recorder)).await;
    }

    /// Moves the clock by `time` and a millisecond, and runs whatever falls due on the way.
    ///
    /// # Panics
    ///
    /// If that takes more than 200,000 steps, as when handlers send in a circle.
    pub async fn advance(&self, time: Duration) {
        self.recorder.bounded(tokio::time::sleep(time.saturating_add(idle::TICK))).await;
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
