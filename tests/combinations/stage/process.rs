//! One process, from its start to its end.

use std::fmt::{self, Display};
use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use busway::Health;
use busway::prelude::*;
use busway::sqlx::PgConnection;
use busway::transport::Access;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::reader::Reader;
use super::record::Stop;
use super::{Ledger, Moment, Stage};
use crate::case::{LADDER, LEASE, SHUTDOWN, TIMEOUT, Ticks};
use crate::options::Options;
use crate::workload::handlers::Handlers;
use crate::workload::messages::SUBJECT;
use busway_test::tap::{tapped_by, tapped_store};

/// The end of another worker's lease may have to wait for the poll.
const SHORT_POLL: Ticks = 10;

pub(crate) struct Process {
    pub(crate) stage: Arc<Stage>,
    pub(crate) options: Options,
    /// No other process of the run has it.
    pub(crate) number: usize,
    pub(super) role: Role,
    /// The moments at which it is to crash.
    pub(super) fuses: Mutex<Vec<Moment>>,
    /// How many of the broker's entries it holds in order to run them.
    pub(super) held: AtomicUsize,
    life: watch::Sender<Life>,
    health: Mutex<Option<Health>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// It runs the sink and looks at the queues. Its calls never fail.
    Auditor,
    Sender,
    Worker(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Running,
    Stopping,
    Dead,
}

impl Process {
    pub(super) fn new(
        stage: &Arc<Stage>,
        number: usize,
        role: Role,
        options: Options,
    ) -> Arc<Self> {
        let (stage, life) = (Arc::clone(stage), watch::Sender::new(Life::Running));
        let (fuses, held, health) = Default::default();
        Arc::new(Self { stage, options, number, role, fuses, held, life, health })
    }

    /// Which of the case's workers it is.
    pub(crate) fn worker(&self) -> Option<u32> {
        if let Role::Worker(worker) = self.role { Some(worker) } else { None }
    }

    /// Its health, if it has started and is not yet ending.
    pub(crate) fn health(&self) -> Option<Health> {
        self.health.lock().clone().filter(|_| *self.life.borrow() == Life::Running)
    }

    /// From now on none of its calls is answered, and none of its handlers begins.
    pub(crate) fn crash(&self, how: impl Display) {
        if !self.is_dead() {
            self.stage.record().tell(format_args!("{self} is killed {how}"));
            self.die();
        }
    }

    pub(crate) fn crash_at(&self, moment: Moment) {
        self.fuses.lock().push(moment);
    }

    /// Shuts its worker down, and waits for that.
    pub(crate) async fn stop(&self) {
        if !self.is_dead() {
            self.life.send_replace(Life::Stopping);
        }
        self.reaches(Life::Dead).await;
    }

    pub(super) fn is_dead(&self) -> bool {
        *self.life.borrow() == Life::Dead
    }

    pub(super) async fn unless_dead(&self) {
        if self.is_dead() {
            pending().await
        }
    }

    /// A bus with connections of its own, whose calls all pass through this process's taps.
    pub(super) async fn connect(self: &Arc<Self>) -> Result<Bus, BoxError> {
        let (transport, store) = self.stage.site.connect().await?;
        let (reading, observing) = (Arc::clone(self), Arc::clone(self));
        let transport = tapped_by(transport, self.clone(), move |queue, options| {
            Some(Reader::tap(&reading, false, queue == SUBJECT && options.access == Access::Shared))
        });
        let bus = Bus::builder(transport)
            .store(tapped_store(store, self.clone()))
            .observer(move |report| observing.observe(report));
        Ok(self.options.0.iter().fold(bus, |bus, option| option.bus(bus)).await?)
    }

    /// Runs the endpoint under test until the process is stopped or killed.
    pub(super) async fn live(self: &Arc<Self>) {
        let started = tokio::select! {
            biased;
            () = self.reaches(Life::Dead) => return,
            started = self.start() => started,
        };
        match started {
            Ok(worker) => tokio::select! {
                biased;
                () = self.reaches(Life::Dead) => worker.abort().await,
                () = self.reaches(Life::Stopping) => self.shut_down(worker).await,
            },
            Err(error) => {
                _ = self.stage.record().tell(format_args!("{self} cannot start: {error}"))
            }
        }
        self.die();
    }

    async fn start(self: &Arc<Self>) -> Result<Worker, BoxError> {
        let bus = self.connect().await?;
        let worker = bus.start(self.endpoint()).await?;
        *self.health.lock() = Some(worker.health());
        let printed = format!("{bus:?}\n{worker:?}\n");
        let mut record = self.stage.record();
        record.printed += &printed;
        record.tell(format_args!("{self} has started with {:?}", self.options));
        Ok(worker)
    }

    fn endpoint(self: &Arc<Self>) -> Endpoint {
        let stage = &self.stage;
        // Where no lease is lost the poll never comes, so a missed signal leaves a backlog.
        let poll =
            if stage.case.is_calm() { Duration::from_hours(24) } else { stage.time(SHORT_POLL) };
        let mut endpoint = Endpoint::new(SUBJECT)
            .state(Arc::clone(self))
            .retry(Ladder::new(LADDER.map(|rung| stage.time(rung))))
            .lease(stage.time(LEASE))
            .timeout(stage.time(TIMEOUT))
            .shutdown_timeout(stage.time(SHUTDOWN))
            .poll(poll);
        let mut handlers = match stage.is_simulated() {
            true => Handlers::new::<Ledger>(self),
            false => Handlers::new::<PgConnection>(self),
        };
        for option in &self.options.0 {
            (endpoint, handlers) =
                (option.endpoint(endpoint, self), option.handlers(handlers, self));
        }
        handlers.add_to(endpoint)
    }

    async fn shut_down(&self, worker: Worker) {
        let began = self.stage.record().tell(format_args!("{self} is asked to stop"));
        let result = tokio::select! {
            biased;
            () = self.reaches(Life::Dead) => return,
            result = worker.shutdown() => result,
        };
        let (held, mut record) = (self.held.load(Ordering::Relaxed), self.stage.record());
        let during = began..record.tell(format_args!("{self} has stopped"));
        record.stops.push(Stop { during, held, result });
    }

    fn die(&self) {
        self.life.send_replace(Life::Dead);
        let mut record = self.stage.record();
        let now = record.now();
        let own = record.calls.iter_mut().filter(|call| call.process == self.number);
        own.for_each(|call| _ = call.ended.get_or_insert(now));
    }

    async fn reaches(&self, life: Life) {
        // It fails only once the sender is gone, and `self` has the sender.
        let _ = self.life.subscribe().wait_for(|now| *now == life).await;
    }
}

impl Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.role {
            Role::Auditor => f.write_str("the auditor"),
            Role::Sender => f.write_str("the sender"),
            Role::Worker(worker) => write!(f, "worker {worker}.{}", self.number),
        }
    }
}

impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
