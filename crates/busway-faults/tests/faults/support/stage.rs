use std::cell::OnceCell;
use std::ops::{Deref, DerefMut};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use busway::{Bus, DeadLetter};
use busway_faults::script::{MAIN, Record, Settings};
use busway_faults::{Broker, Process, Proxy, Server};
use parking_lot::RwLock;
use tokio::runtime::Runtime;

use super::journal::Journal;
use super::sandbox::Sandbox;
use super::{poll, secs};

/// Where one scenario plays: on the broker that the environment names, or for a scenario in the
/// module `slow` on one of its own.
pub(crate) struct Stage {
    pub(crate) broker: Broker,
    pub(crate) journal: Journal,
    pub(crate) sandbox: Sandbox,
    store: OnceCell<Sandbox>,
    server: Option<Server>,
}

pub(crate) struct Worker {
    pub(crate) journal: Journal,
    process: Process,
}

pub(crate) trait Scenario: AsyncFn(&Stage) -> Result<()> {}

impl<F: AsyncFn(&Stage) -> Result<()>> Scenario for F {}

static MACHINE: RwLock<()> = RwLock::new(());

pub(crate) fn play(broker: Broker, module: &str, scenario: impl Scenario) -> Result<()> {
    let _shared = MACHINE.read();
    perform(broker, module, scenario)
}

pub(crate) fn play_alone(broker: Broker, module: &str, scenario: impl Scenario) -> Result<()> {
    let _alone = MACHINE.write();
    perform(broker, module, scenario)
}

fn perform(broker: Broker, module: &str, scenario: impl Scenario) -> Result<()> {
    let runtime = Runtime::new()?;
    let has_own = module.contains("::slow::");
    let server = has_own.then(|| runtime.block_on(Server::start(broker))).transpose()?;
    let sandbox = match &server {
        Some(server) => Sandbox::on(broker, server.url())?,
        None => Sandbox::on_shared(broker)?,
    };
    let stage =
        Stage { broker, journal: Journal::default(), sandbox, store: OnceCell::new(), server };
    // The runtime ends first, or a bus's relay could declare again what the sandbox has removed.
    let runtime = runtime;
    runtime.block_on(async { tokio::time::timeout(secs(600), scenario(&stage)).await? })
}

impl Stage {
    /// Pairs RabbitMQ or NATS with a Redis store. The other brokers are their own.
    pub(crate) fn add_store(&self) -> Result<()> {
        if !self.broker.is_store() {
            _ = self.store.set(Sandbox::on_shared(Broker::Redis)?);
        }
        Ok(())
    }

    pub(crate) fn server(&self) -> Result<&Server> {
        self.server.as_ref().context("only a scenario in `slow` has a broker of its own")
    }

    pub(crate) async fn bus(&self) -> Result<Bus> {
        let Settings { url, store, .. } = self.settings();
        Ok(busway_faults::connect(&url, store.as_deref()).await?)
    }

    pub(crate) async fn proxy(&self) -> Result<Proxy> {
        Proxy::to(&self.sandbox.url()).await
    }

    /// The lease is long, so that none runs out on a busy machine unless a scenario wants it to.
    pub(crate) fn settings(&self) -> Settings {
        let settings = Settings::new(self.sandbox.url(), self.store.get().map(Sandbox::url));
        Settings { lease: secs(15), logs_attempts: true, ..settings }
    }

    pub(crate) fn spawn(&self, settings: &Settings) -> Result<Worker> {
        let journal = Journal::default();
        let (own, all) = (journal.clone(), self.journal.clone());
        let sink = move |record: Record| {
            own.add(record.clone());
            all.add(record);
        };
        let program = Path::new(env!("CARGO_BIN_EXE_scripted-worker"));
        Ok(Worker { journal, process: Process::spawn(program, settings, sink)? })
    }

    pub(crate) async fn start(&self, settings: &Settings) -> Result<Worker> {
        let mut worker = self.spawn(settings)?;
        if !worker.becomes_ready().await {
            anyhow::bail!("a worker could not start: {}", worker.exit().await?);
        }
        Ok(worker)
    }

    /// Waits until the main queue is empty, as far as the broker can say.
    pub(crate) async fn drained(&self, bus: &Bus) -> Result<()> {
        let is_empty = async || {
            let depth = bus.admin().depth(MAIN).await?;
            Ok(depth.ready + depth.in_flight.unwrap_or(0) + depth.delayed.unwrap_or(0) == 0)
        };
        poll(secs(30), "the queue is empty", is_empty).await
    }

    pub(crate) async fn dead_letters(&self, bus: &Bus) -> Result<Vec<DeadLetter>> {
        Ok(bus.admin().dead_letters(MAIN).list().await?)
    }
}

/// The test harness shows this only if the scenario has failed.
impl Drop for Stage {
    fn drop(&mut self) {
        self.journal.print_tail();
    }
}

impl Worker {
    /// Sends SIGTERM, and expects a clean exit.
    pub(crate) async fn stop(&mut self) -> Result<()> {
        self.terminate()?;
        self.stopped().await
    }

    pub(crate) async fn stopped(&mut self) -> Result<()> {
        let status = tokio::time::timeout(secs(30), self.exit()).await??;
        ensure!(status.success(), "a worker stopped with {status}");
        Ok(())
    }
}

impl Deref for Worker {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Worker {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
