use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use busway::transport::Access;
use busway::{BusBuilder, Endpoint, Error};

use super::Configure;
use super::dice::Dice;
use super::link::{Ending, Link};
use super::reader::Reader;
use crate::harness::{Harness, Recorder};
use crate::tap::{tapped_by, tapped_store};

const LONGEST_DOWNTIME: Duration = Duration::from_secs(20);

type Endpoints = Arc<dyn Fn() -> Vec<Endpoint> + Send + Sync>;

/// One run of a [`Simulation`](super::Simulation), as its scenario sees it.
pub struct Simulator {
    pub(super) seed: u64,
    pub(super) workers: usize,
    pub(super) configure: Configure,
    pub(super) dice: Arc<Dice>,
    pub(super) recorder: Recorder,
}

impl Simulator {
    /// This run's seed, from which a scenario can draw choices of its own.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Starts the workers. Each calls `endpoints` whenever it starts, so what that makes is lost in
    /// a crash, and what it captures outlasts one, as a database would.
    ///
    /// What the test sends through the harness may be delayed or duplicated, and never fails.
    ///
    /// # Panics
    ///
    /// If the endpoints cannot start.
    pub async fn start<E: IntoIterator<Item = Endpoint>>(
        self,
        endpoints: impl Fn() -> E + Send + Sync + 'static,
    ) -> Harness {
        let endpoints: Endpoints = Arc::new(move || endpoints().into_iter().collect());
        let (_, bus) = self.connect("the test".to_owned());
        let mut harness = Harness::launch(bus, endpoints(), self.recorder.clone()).await;
        harness.stop_worker().await;
        let simulator = Arc::new(self);
        for number in 1..=simulator.workers {
            tokio::spawn(Arc::clone(&simulator).supervise(number, Arc::clone(&endpoints)));
        }
        harness
    }

    async fn supervise(self: Arc<Self>, number: usize, endpoints: Endpoints) {
        loop {
            if let Err(error) = self.live(number, endpoints()).await {
                return self.recorder.remark(format_args!("worker {number} failed: {error}"));
            }
            tokio::time::sleep(self.dice.time_up_to(LONGEST_DOWNTIME)).await;
        }
    }

    /// One process, from its start to its end.
    async fn live(&self, number: usize, endpoints: Vec<Endpoint>) -> Result<(), Error> {
        let (link, bus) = self.connect(format!("worker {number}"));
        let worker = bus.await?.start(endpoints).await?;
        match link.run().await {
            Ending::Restart => worker.shutdown().await?,
            Ending::Crash => worker.abort().await,
        }
        Ok(())
    }

    fn connect(&self, name: String) -> (Arc<Link>, BusBuilder) {
        let (link, broker) =
            (Link::new(name, &self.dice, &self.recorder), self.recorder.transport());
        let inner = broker.store().expect("the memory transport is its own store");
        let store = tapped_store(inner, link.clone());
        let readers = Arc::clone(&link);
        let transport = tapped_by(broker, link.clone(), move |_, options| {
            Some(Reader::tap(&readers, options.lease, options.access == Access::Exclusive))
        });
        (link, (self.configure)(self.recorder.bus(transport).store(store)))
    }
}

impl fmt::Debug for Simulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulator").field("seed", &self.seed).finish_non_exhaustive()
    }
}
