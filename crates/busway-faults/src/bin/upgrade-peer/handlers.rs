use std::time::Duration;

use busway::observer::{Ending, Report};
use busway::prelude::*;
use busway::{permanent, retry_after};

use crate::protocol::{Job, Kind, Record, Run, Script, Spec, TENANT, Unhandled, now};
use crate::report;

/// It has the default wire name, where a job has one that is set.
#[derive(Serialize, Deserialize, Event)]
pub(crate) struct Notice(pub(crate) Job);

#[derive(Default, Serialize, Deserialize)]
struct History {
    jobs: Vec<u64>,
}

impl SagaState for History {
    const NAME: &str = "history";
}

#[derive(Clone, Copy)]
struct IsOutgoing(bool);

pub(crate) fn endpoint(spec: Spec, is_outgoing: bool) -> Endpoint {
    let endpoint = Endpoint::new(spec.name)
        .lease(spec.lease)
        .retry(Ladder::new([Duration::from_millis(200); 100]))
        .state(IsOutgoing(is_outgoing));
    let endpoint = spec.recurring.into_iter().fold(endpoint, |endpoint, (job, interval)| {
        endpoint.recurring(format!("job-{}", job.number), Schedule::every(interval), job)
    });
    match spec.kind {
        Kind::Plain => endpoint.handle(plain),
        Kind::Subscriber => endpoint.handle(first).handle(second.named("second")),
        Kind::Idempotent => endpoint.idempotent().handle(plain),
        Kind::Ordered => endpoint.ordered().handle(plain),
        Kind::Transactional => endpoint.handle(transactional),
        Kind::Saga => endpoint.handle(saga.starts_saga(|job| job.key.unwrap_or_default())),
    }
}

pub(crate) fn observe(attempt: Report<'_>) {
    let unhandled = match attempt.ending {
        Ending::Duplicate => Unhandled::Duplicate,
        Ending::Skipped => Unhandled::Skipped,
        Ending::Dead { .. } => Unhandled::Dead,
        _ => return,
    };
    if let Ok(job) = serde_json::from_slice::<Job>(&attempt.envelope.body) {
        report(&Record::Unhandled(job.number, unhandled));
    }
}

async fn plain(job: Job, ctx: Context, stage: State<IsOutgoing>) -> Result<(), BoxError> {
    follow(begin(job, &ctx), &ctx, *stage).await
}

async fn first(Notice(job): Notice, ctx: Context) {
    end(begin(job, &ctx), true);
}

async fn second(event: Notice, ctx: Context, stage: State<IsOutgoing>) -> Result<(), BoxError> {
    plain(event.0, ctx, stage).await
}

async fn transactional(
    job: Job,
    ctx: Context,
    _: Tx,
    stage: State<IsOutgoing>,
) -> Result<(), BoxError> {
    plain(job, ctx, stage).await
}

async fn saga(
    job: Job,
    ctx: Context,
    mut saga: Saga<History>,
    stage: State<IsOutgoing>,
) -> Result<(), BoxError> {
    let run = Run { history: saga.jobs.clone(), ..begin(job.clone(), &ctx) };
    saga.jobs.push(job.number);
    match job.script {
        Script::SetTimeout(delay, job) => {
            let not_before = Some(now() + delay.as_micros() as u64);
            saga.set_timeout("deadline", delay, Job { not_before, ..*job })?;
        }
        Script::Finish => saga.finish(),
        _ => {}
    }
    follow(run, &ctx, *stage).await
}

async fn follow(run: Run, ctx: &Context, stage: IsOutgoing) -> Result<(), BoxError> {
    let result = match (run.job.script.clone(), stage) {
        (Script::Forward(job), _) => ctx.send(*job).to(ctx.endpoint()).await.map_err(Into::into),
        (Script::Stumble, _) if ctx.attempt() == 1 => Err(retry(Duration::from_millis(200))),
        (Script::LeaveRetrying(wait), IsOutgoing(true)) => Err(retry(wait)),
        (Script::Doomed, _) | (Script::LeaveDead, IsOutgoing(true)) => Err(permanent("declined")),
        (Script::LeaveRunning, IsOutgoing(true)) => {
            end(run, false);
            return std::future::pending().await;
        }
        _ => Ok(()),
    };
    end(run, result.is_ok());
    result
}

/// The error's text is the time before which the retry is early, so that any process can tell.
fn retry(wait: Duration) -> BoxError {
    retry_after(wait, (now() + wait.as_micros() as u64).to_string())
}

fn begin(job: Job, ctx: &Context) -> Run {
    Run {
        endpoint: ctx.endpoint().to_owned(),
        handler: ctx.handler().to_owned(),
        id: ctx.id().to_owned(),
        idempotency_key: ctx.idempotency_key(),
        tenant: ctx.headers().get(TENANT.0).map(str::to_owned),
        attempt: ctx.attempt(),
        due: ctx.last_error().and_then(|error| error.parse().ok()).or(job.not_before),
        span: now()..now(),
        succeeded: false,
        history: Vec::new(),
        job,
    }
}

fn end(run: Run, succeeded: bool) {
    report(&Record::Run(Box::new(Run { succeeded, span: run.span.start..now(), ..run })));
}
