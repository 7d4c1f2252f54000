//! Runs one case to its end.

use std::future::pending;
use std::sync::Arc;

use busway::BoxError;
use futures_util::future::{join, join_all};
use tokio::runtime::{Builder, Runtime};

use super::link::MAX_TRAFFIC;
use super::{Cluster, Servers, Stage, logs};
use crate::case::{BUSY, Case, Ticks};
use crate::checks::{self, Broken};
use crate::workload::sender;

/// After this long with no progress, a run that keeps every promise is over.
const QUIET: Ticks = 20;
/// How long it is then watched, for stragglers and for idle workers' calls.
const IDLE: Ticks = 30;
/// After this long with no progress, or this long in all, a broken promise is final.
const STALLED: Ticks = 400;
const LONGEST: Ticks = 4000;

pub(crate) struct Failure {
    pub(crate) broken: Vec<Broken>,
    pub(crate) story: Vec<String>,
}

/// Runs a case on a runtime of its own, which has one thread so that the record's order is true.
pub(crate) fn play(case: &Case, servers: Servers) -> Result<(), Failure> {
    let mut case = case.clone();
    for options in case.deployments.iter_mut().filter(|_| !servers.has_transactions()) {
        options.0.retain(|option| !option.needs_transactions());
    }
    let running = runtime(servers);
    let site =
        running.block_on(servers.create(case.seed)).unwrap_or_else(|error| panic!("{error}"));
    let stage = Arc::new(Stage::new(case, site.clone()));
    let logs = logs::capture(&stage);
    let broken = running.block_on(perform(&stage)).unwrap_or_else(|error| {
        vec![Broken { check: "the run itself".to_owned(), problem: error.to_string() }]
    });
    let story = std::mem::take(&mut stage.record().story);
    // The workers end with their runtime, and so cannot declare anything again.
    drop((running, logs));
    runtime(servers).block_on(site.destroy()).unwrap_or_else(|error| panic!("{error}"));
    if broken.is_empty() { Ok(()) } else { Err(Failure { broken, story }) }
}

fn runtime(servers: Servers) -> Runtime {
    let mut builder = Builder::new_current_thread();
    match servers {
        Servers::Simulated => builder.enable_time().start_paused(true),
        Servers::Real { .. } => builder.enable_all(),
    };
    builder.build().expect("the system can give a runtime")
}

async fn perform(stage: &Arc<Stage>) -> Result<Vec<Broken>, BoxError> {
    let cluster = Cluster::start(stage).await?;
    let sending = async {
        let options = stage.case.deployments.iter().flat_map(|options| &options.0);
        let company = join_all(options.map(|option| option.accompany(&cluster)));
        join(sender::send_all(stage, &cluster.sender), company).await;
        pending().await
    };
    let watching = async {
        join_all(stage.case.faults.iter().map(|fault| fault.strike(&cluster))).await;
        stage.until(BUSY).await;
        watch(&cluster).await
    };
    tokio::select! {
        biased;
        broken = watching => broken,
        never = sending => never,
        () = stage.until(LONGEST * 2) => Err("a fault or the audit never ended".into()),
    }
}

/// Many promises say that something happens in the end, so it looks until all are kept.
async fn watch(cluster: &Cluster) -> Result<Vec<Broken>, BoxError> {
    let stage = &cluster.stage;
    let mut pause = QUIET / 2;
    loop {
        stage.sleep(pause).await;
        if stage.record().traffic > MAX_TRAFFIC {
            return Err(format!("{MAX_TRAFFIC} calls went to the broker and the store").into());
        }
        let (now, last_progress) = {
            let mut record = stage.record();
            (record.now(), record.last_progress)
        };
        let out_of_time = now > (last_progress + stage.time(STALLED)).min(stage.time(LONGEST));
        if now < last_progress + stage.time(QUIET) && !out_of_time {
            pause = QUIET / 2;
            continue;
        }
        cluster.audit().await?;
        let broken = checks::broken(stage);
        if !broken.is_empty() {
            if out_of_time {
                return Ok(broken);
            }
            pause = (pause * 2).min(STALLED / 4);
            continue;
        }
        let began = stage.record().now();
        stage.sleep(IDLE).await;
        let mut record = stage.record();
        if record.last_progress == last_progress || out_of_time {
            record.idle = began..record.now();
            drop(record);
            return Ok(checks::broken(stage));
        }
    }
}
