//! Runs a scenario many times, each with the faults that its seed draws.

mod dice;
mod link;
mod reader;
mod store;
mod workers;

use std::any::Any;
use std::fmt::{self, Display};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use busway::{BoxError, BusBuilder, Clock};

use crate::harness::{Flow, Recorder};
use dice::Dice;

pub use workers::Simulator;

/// The variable that has [`Simulation::check`] run one seed alone.
const SEED_VARIABLE: &str = "BUSWAY_SEED";

/// Ids and schedules depend on the time of day, so every run begins on 1 January 2030, UTC.
const START: Duration = Duration::from_secs(1_893_456_000);

type Configure = Arc<dyn Fn(BusBuilder) -> BusBuilder + Send + Sync>;

/// A scenario that is run over many seeds, while messages are duplicated, delayed and reordered,
/// calls to the broker fail, and workers crash.
///
/// The scenario states its invariant with assertions. Each run has a runtime of its own, so a
/// simulation belongs in a plain `#[test]`.
///
/// ```
/// # use busway::prelude::*;
/// use busway_test::Simulation;
///
/// #[derive(Serialize, Deserialize, Command)]
/// struct Ship { order: u64 }
///
/// Simulation::new(async |simulator| {
///     let harness = simulator.start(|| Endpoint::new("depot").handle(async |_: Ship| {})).await;
///     harness.send(Ship { order: 7 }).await?;
///     harness.until_idle().await;
///     assert!(!harness.handled::<Ship>().is_empty());
///     Ok(())
/// })
/// .seeds(0..100)
/// .check();
/// ```
#[must_use = "a simulation does nothing until it is checked"]
pub struct Simulation<F> {
    scenario: F,
    seeds: Range<u64>,
    workers: usize,
    configure: Configure,
}

/// How one seed went. It displays as its failure, its flow and the way to replay it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Run {
    /// The seed.
    pub seed: u64,
    /// The text of the scenario's panic or error, if it had one.
    pub failure: Option<String>,
    /// What happened, faults included.
    pub flow: Flow,
}

impl<F: AsyncFn(Simulator) -> Result<(), BoxError>> Simulation<F> {
    /// A simulation of `scenario`, which builds all its state afresh each time that it is called.
    pub fn new(scenario: F) -> Self {
        Self { scenario, seeds: 0..1000, workers: 2, configure: Arc::new(|bus| bus) }
    }

    /// The seeds to try. The default is `0..1000`.
    ///
    /// # Panics
    ///
    /// If there are none.
    #[track_caller]
    pub fn seeds(self, seeds: Range<u64>) -> Self {
        assert!(!seeds.is_empty(), "`.seeds({seeds:?})` would check nothing");
        Self { seeds, ..self }
    }

    /// How many workers run the endpoints, each as if in a process of its own. The default is 2.
    ///
    /// # Panics
    ///
    /// If there are none.
    #[track_caller]
    pub fn workers(self, workers: usize) -> Self {
        assert!(workers > 0, "`.workers(..)` must be at least 1");
        Self { workers, ..self }
    }

    /// Gives each bus the application's own settings, such as routes.
    pub fn bus(self, configure: impl Fn(BusBuilder) -> BusBuilder + Send + Sync + 'static) -> Self {
        Self { configure: Arc::new(configure), ..self }
    }

    /// Tries each seed, or only the one in the environment variable `BUSWAY_SEED`.
    ///
    /// # Panics
    ///
    /// At the first seed that breaks the scenario, with that seed and its flow.
    #[track_caller]
    pub fn check(&self) {
        let broken = match std::env::var(SEED_VARIABLE).ok().filter(|seed| !seed.is_empty()) {
            Some(seed) => match seed.parse() {
                Ok(seed) => Some(self.run(seed)).filter(Run::failed),
                Err(_) => panic!("{SEED_VARIABLE} is {seed:?}: give a whole number"),
            },
            None => self.first_failure(),
        };
        if let Some(run) = broken {
            panic!("{run}");
        }
    }

    /// The first seed that breaks the scenario, if any does.
    pub fn first_failure(&self) -> Option<Run> {
        self.seeds.clone().map(|seed| self.run(seed)).find(Run::failed)
    }

    /// Runs one seed, which goes the same way each time unless the scenario has chance of its own.
    ///
    /// # Panics
    ///
    /// If it is called from within a runtime.
    pub fn run(&self, seed: u64) -> Run {
        let is_outside = tokio::runtime::Handle::try_current().is_err();
        assert!(is_outside, "a simulation has runtimes of its own: put it in a plain `#[test]`");
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build();
        let runtime = runtime.expect("a runtime with only a timer asks nothing of the system");
        let clock = || Clock::seeded(UNIX_EPOCH + START, seed);
        let recorder = runtime.block_on(async { Recorder::new(clock()) });
        let simulator = Simulator {
            seed,
            workers: self.workers,
            configure: Arc::clone(&self.configure),
            dice: Arc::new(Dice::new(seed)),
            recorder: recorder.clone(),
        };
        let scenario = AssertUnwindSafe(|| runtime.block_on((self.scenario)(simulator)));
        let failure = match catch_unwind(scenario) {
            Ok(result) => result.err().map(|error| error.to_string()),
            Err(panic) => Some(text_of(&*panic).to_owned()),
        };
        Run { seed, failure, flow: runtime.block_on(async { recorder.flow() }) }
    }
}

impl<F> fmt::Debug for Simulation<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulation").field("seeds", &self.seeds).finish_non_exhaustive()
    }
}

impl Run {
    fn failed(&self) -> bool {
        self.failure.is_some()
    }
}

impl Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, failure, flow } = self;
        match failure {
            Some(failure) => writeln!(f, "seed {seed} breaks the scenario: {failure}")?,
            None => writeln!(f, "seed {seed} passes")?,
        }
        write!(f, "\n{flow}\nReplay it with {SEED_VARIABLE}={seed}")
    }
}

fn text_of(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or_else(|| panic.downcast_ref().copied()).unwrap_or("it panicked")
}
