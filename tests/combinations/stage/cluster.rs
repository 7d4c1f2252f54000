use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use busway::Admin;
use busway::prelude::*;
use parking_lot::Mutex;
use tokio::sync::RwLock;
use tokio::time::Instant;

use super::process::Role;
use super::{Process, Stage};
use crate::case::Ticks;
use crate::options::Options;
use crate::workload::messages::{Audit, Note, SINK, SUBJECT};

/// How long a supervisor takes to start a worker again.
const DOWNTIME: Ticks = 3;

/// The processes of one run. A worker that ends is started again.
pub(crate) struct Cluster {
    pub(crate) stage: Arc<Stage>,
    pub(crate) admin: Admin,
    /// Which of the case's deployments a worker starts with.
    pub(crate) deployment: RwLock<usize>,
    pub(crate) sender: Bus,
    workers: Mutex<Vec<Arc<Process>>>,
    processes: AtomicUsize,
    _sink: Worker,
}

impl Cluster {
    /// Starts every process, and then the case's clock.
    pub(super) async fn start(stage: &Arc<Stage>) -> Result<Arc<Self>, BoxError> {
        let auditor = Process::new(stage, 0, Role::Auditor, Options::default()).connect().await?;
        let sink =
            Endpoint::new(SINK).idempotent().handle(async |_: Note| {}).handle(async |_: Audit| {});
        let first = &stage.case.deployments[0];
        let cluster = Arc::new(Self {
            stage: Arc::clone(stage),
            admin: auditor.admin(),
            deployment: RwLock::new(0),
            _sink: auditor.start(sink).await?,
            sender: Process::new(stage, 1, Role::Sender, first.clone()).connect().await?,
            workers: Mutex::default(),
            processes: AtomicUsize::new(2),
        });
        for worker in 0..stage.case.workers {
            let process = cluster.new_worker(worker, 0);
            cluster.workers.lock().push(Arc::clone(&process));
            tokio::spawn(Arc::clone(&cluster).supervise(worker));
            while process.health().is_none() {
                if process.is_dead() {
                    return Err("a worker could not start".into());
                }
                stage.sleep(1).await;
            }
        }
        stage.record().began = Some(Instant::now());
        Ok(cluster)
    }

    /// The latest process of a worker, whose number wraps around.
    pub(crate) fn worker(&self, worker: u32) -> Arc<Process> {
        Arc::clone(&self.workers.lock()[(worker % self.stage.case.workers) as usize])
    }

    /// Brings the record up to date with the queues, the table and the workers' health.
    pub(super) async fn audit(&self) -> Result<(), BoxError> {
        let depth = self.admin.depth(SUBJECT).await?;
        let letters = self.admin.dead_letters(SUBJECT).list().await?;
        let statuses = self.admin.jobs(None, 1000).await?.jobs;
        let rows = self.stage.site.rows().await?;
        let unready = |process: &Arc<Process>| match process.health() {
            // A circuit stays open for as long as no message has succeeded.
            Some(health) if health.is_ready() || health.to_string().contains("circuit") => None,
            Some(health) => Some(format!("{process} says {health}")),
            None => Some(format!("{process} is not running")),
        };
        let unready = self.workers.lock().iter().filter_map(unready).collect();
        let mut record = self.stage.record();
        (record.depth, record.letters, record.unready) = (depth, letters, unready);
        record.statuses = statuses;
        if let Some(rows) = rows {
            record.rows = rows;
        }
        Ok(())
    }

    async fn supervise(self: Arc<Self>, worker: u32) {
        loop {
            self.worker(worker).live().await;
            self.stage.sleep(DOWNTIME).await;
            let deployment = self.deployment.read().await;
            self.workers.lock()[worker as usize] = self.new_worker(worker, *deployment);
        }
    }

    fn new_worker(&self, worker: u32, deployment: usize) -> Arc<Process> {
        let number = self.processes.fetch_add(1, Ordering::Relaxed);
        let options = self.stage.case.deployments[deployment].clone();
        Process::new(&self.stage, number, Role::Worker(worker), options)
    }
}
