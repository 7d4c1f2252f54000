//! Sends a case's jobs, each at its time.

use busway::send::Sending;
use busway::{Bus, Error};
use futures_util::future::{join, join_all};

use super::messages::{Ask, Body, Did, Do};
use super::{Job, Kind};
use crate::case::Ticks;
use crate::options::Tracked;
use crate::stage::Stage;
use crate::stage::record::{Fate, Sent};

/// How long a caller waits for its reply.
const PATIENCE: Ticks = 1000;

/// Commands and events are awaited in turn, which fixes their order. Requests go beside them.
pub(crate) async fn send_all(stage: &Stage, bus: &Bus) {
    let (requests, others): (Vec<_>, Vec<_>) =
        stage.case.jobs.iter().partition(|job| job.kind == Kind::Request);
    let in_turn = async {
        for jobs in others.chunk_by(|a, b| go_together(a, b)) {
            send(stage, bus, jobs).await;
        }
    };
    // A reply that is lost must not keep the run from ending, so the caller gives up with the run.
    let asking = join_all(requests.into_iter().map(|job| request(stage, bus, job)));
    join(
        async {
            in_turn.await;
            stage.record().all_sent = true
        },
        asking,
    )
    .await;
}

fn go_together(a: &Job, b: &Job) -> bool {
    let is_plain = |job: &Job| job.idempotency_key.is_none() && !job.cancellable;
    let options = |job: &Job| (job.at, job.kind, job.partition_key, job.delay);
    is_plain(a) && is_plain(b) && options(a) == options(b)
}

async fn send(stage: &Stage, bus: &Bus, jobs: &[&Job]) {
    let first = jobs[0];
    stage.until(first.at).await;
    let began = stage.record().now();
    let bodies = jobs.iter().map(|job| Body::new(job.number));
    let result = match (first.kind, jobs.len()) {
        (Kind::Event, 1) => one(stage, first, bus.publish(Did(Body::new(first.number)))).await,
        (_, 1) => {
            let sending = one(stage, first, bus.send(Do(Body::new(first.number))));
            match stage.case.deployments[0].has::<Tracked>() && !first.cancellable {
                true => sending.tracked().await.map(drop),
                false => sending.await,
            }
        }
        (Kind::Event, _) => with_options(stage, first, bus.publish_all(bodies.map(Did))).await,
        _ => with_options(stage, first, bus.send_all(bodies.map(Do))).await,
    };
    let mut record = stage.record();
    for (position, job) in jobs.iter().enumerate() {
        let fate = match &result {
            Err(Error::PartlySent { failed, .. }) if failed.contains(&position) => Fate::Unknown,
            Ok(()) | Err(Error::PartlySent { .. }) => Fate::Accepted,
            Err(Error::SendUnknown(_)) => Fate::Unknown,
            Err(_) => Fate::NotSent,
        };
        let ended = record.tell(format_args!("the send of job {} gave {fate:?}", job.number));
        record.sent.insert(job.number, Sent { began, ended, fate });
    }
}

fn one<'a, K>(stage: &Stage, job: &Job, sending: Sending<'a, K>) -> Sending<'a, K> {
    let mut sending = with_options(stage, job, sending);
    if let Some(key) = job.idempotency_key {
        sending = sending.idempotency_key(key);
    }
    if job.cancellable {
        sending = sending.schedule_key(job.number);
    }
    sending
}

fn with_options<'a, K, N>(
    stage: &Stage,
    job: &Job,
    mut sending: Sending<'a, K, N>,
) -> Sending<'a, K, N> {
    if let Some(key) = job.partition_key {
        sending = sending.partition_key(key);
    }
    if let Some(delay) = job.delay {
        sending = sending.after(stage.time(delay));
    }
    sending
}

async fn request(stage: &Stage, bus: &Bus, job: &Job) {
    stage.until(job.at).await;
    let mut request = bus.request(Ask(Body::new(job.number))).timeout(stage.time(PATIENCE));
    if let Some(key) = job.partition_key {
        request = request.partition_key(key);
    }
    if let Some(key) = job.idempotency_key {
        request = request.idempotency_key(key);
    }
    let reply = request.await;
    let mut record = stage.record();
    record.tell(format_args!("the request of job {} gave {reply:?}", job.number));
    record.replies.insert(job.number, reply);
}
