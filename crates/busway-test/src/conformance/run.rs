use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, PoisonError};

use busway::BoxError;
use futures_util::future::LocalBoxFuture;
use tokio::runtime::{Builder, Runtime};
use tracing_subscriber::filter::LevelFilter;

use super::Fixture;
use super::support::PATIENCE;

/// A scenario under way.
pub(crate) type Running = LocalBoxFuture<'static, Verdict>;

/// How a scenario ends, unless an assertion fails first.
pub(crate) type Verdict = Result<(), Failure>;

/// An error, with the line of the scenario whose `?` met it.
pub struct Failure(String);

impl<E: Display> From<E> for Failure {
    #[track_caller]
    fn from(error: E) -> Self {
        Self(format!("{error}\n  at {}", Location::caller()))
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What a scenario is given to work with.
pub trait SetUp<F>: Sized {
    /// Makes it out of fresh fixtures.
    fn set_up(fixtures: Fixtures) -> impl Future<Output = Result<Self, BoxError>>;
}

/// Every fixture that one scenario has made, so that none is left behind.
#[derive(Clone, Default)]
pub struct Fixtures(Arc<Mutex<Vec<Arc<dyn Fixture>>>>);

impl Fixtures {
    /// Makes one, which is destroyed when the scenario ends.
    pub async fn create<F: Fixture>(&self) -> Result<Arc<F>, BoxError> {
        let fixture = Arc::new(F::create().await?);
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(fixture.clone());
        Ok(fixture)
    }

    async fn destroy(&self) -> Verdict {
        let made = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let results = futures_util::future::join_all(made.iter().map(|one| one.destroy())).await;
        Ok(results.into_iter().collect::<Result<(), _>>()?)
    }
}

impl fmt::Debug for Fixtures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fixtures").finish_non_exhaustive()
    }
}

/// Runs one scenario on a fresh `F`, and panics if it fails.
pub fn run<F: Fixture, R: SetUp<F>>(scenario: fn(R) -> Running) {
    let fixtures = Fixtures::default();
    let set_up = R::set_up(fixtures.clone());
    run_to_end(
        &fixtures,
        F::follows_tokio_time(),
        Box::pin(async { scenario(set_up.await?).await }),
    );
}

fn run_to_end(fixtures: &Fixtures, paused: bool, scenario: LocalBoxFuture<'_, Verdict>) {
    // Fails if a subscriber is already set, which then gets the logs.
    let _ =
        tracing_subscriber::fmt().with_max_level(LevelFilter::WARN).with_test_writer().try_init();

    let verdict = catch_unwind(AssertUnwindSafe(|| block_on(paused, scenario)));
    let cleaned = block_on(paused, Box::pin(fixtures.destroy()));
    if let Err(failure) = verdict.unwrap_or_else(|panic| resume_unwind(panic)).and(cleaned) {
        panic!("{failure:?}");
    }
}

fn block_on(paused: bool, work: LocalBoxFuture<'_, Verdict>) -> Verdict {
    runtime(paused)?.block_on(async {
        tokio::time::timeout(PATIENCE * 4, work).await.map_err(|_| "a call never returned")?
    })
}

fn runtime(paused: bool) -> std::io::Result<Runtime> {
    if paused {
        Builder::new_current_thread().enable_all().start_paused(true).build()
    } else {
        Builder::new_multi_thread().enable_all().worker_threads(2).build()
    }
}
