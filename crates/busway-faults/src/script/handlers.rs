use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use busway::{BoxError, Context, header, permanent};
use parking_lot::Mutex;
use rustix::process::{Signal, getpid, kill_process};
use tokio::sync::watch;

use super::messages::Tick;
use super::{Ending, Job, MAIN, Notice, Parcel, Record, Run, Script, Settings, State, Step, now};

/// What the handlers of one process share.
pub(super) struct Shared {
    pub(super) settings: Settings,
    pub(super) endings: watch::Sender<HashMap<u64, Ending>>,
    /// How long after the next transaction's handler returns the process is to die.
    pub(super) fuse: Mutex<Option<Duration>>,
}

pub(super) async fn job(
    job: Job,
    ctx: Context,
    busway::State(shared): busway::State<Arc<Shared>>,
) -> Result<(), BoxError> {
    let mut run = Reported::begin(&ctx, Step::Job, job.number, job.not_before);
    if shared.settings.acks_early && job.script == Script::Succeed {
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(500)).await;
            run.succeed();
        });
        return Ok(());
    }
    let ending = if shared.settings.holds { hold(&run.0, &shared).await? } else { Ending::Proceed };
    let result = match ending {
        Ending::Proceed => follow(job, &ctx, &shared.settings).await,
        Ending::Fail => Err(failure(&ctx, &shared.settings)),
        Ending::FailForGood => Err(permanent("ordered to fail")),
    };
    run.0.state = if result.is_ok() { State::Succeeded } else { State::Failed };
    result
}

pub(super) async fn notice(notice: Notice, ctx: Context) {
    let step = if ctx.endpoint() == MAIN { Step::MainNotice } else { Step::SideNotice };
    Reported::begin(&ctx, step, notice.number, notice.not_before).succeed();
}

pub(super) async fn parcel(parcel: Parcel, ctx: Context) -> Result<(), BoxError> {
    if parcel.padding != Parcel::new(parcel.number).padding {
        return Err(permanent("the parcel was damaged"));
    }
    Reported::begin(&ctx, Step::Job, parcel.number, None).succeed();
    Ok(())
}

pub(super) async fn tick(_: Tick, ctx: Context) {
    Record::Tick(ctx.headers().get(header::TIME).unwrap_or_default().to_owned()).report();
}

/// Dies as under the out-of-memory killer: with no unwinding, and unlike `abort` with no core file.
pub(super) fn crash() -> ! {
    let _ = kill_process(getpid(), Signal::KILL);
    std::process::abort()
}

async fn hold(run: &Run, shared: &Shared) -> Result<Ending, BoxError> {
    Record::Run(Run { state: State::Held, ..run.clone() }).report();
    let mut endings = shared.endings.subscribe();
    Ok(endings.wait_for(|endings| endings.contains_key(&run.number)).await?[&run.number])
}

async fn follow(job: Job, ctx: &Context, settings: &Settings) -> Result<(), BoxError> {
    match job.script {
        Script::Succeed => {}
        Script::Work(millis) => tokio::time::sleep(Duration::from_millis(millis)).await,
        Script::Fail(attempts) if ctx.attempt() > attempts => {}
        Script::Fail(_) | Script::Doomed => return Err(failure(ctx, settings)),
        Script::Publish => ctx.publish(Notice::from(job)).await?,
        Script::Crash => crash(),
    }
    Ok(())
}

/// The error's text is the time before which a retry is early, so that any process can tell.
fn failure(ctx: &Context, settings: &Settings) -> BoxError {
    let wait = settings.ladder.get(ctx.attempt() as usize - 1).copied().unwrap_or_default();
    (now() + wait.as_micros() as u64).to_string().into()
}

/// Reports a run when it is dropped, however it ends.
pub(super) struct Reported(Run);

impl Reported {
    pub(super) fn begin(ctx: &Context, step: Step, number: u64, not_before: Option<u64>) -> Self {
        let due = ctx.last_error().and_then(|error| error.parse().ok()).or(not_before);
        let began = now();
        let lateness = due.map(|due: u64| began.cast_signed() - due.cast_signed());
        let (id, attempt) = (ctx.id().to_owned(), ctx.attempt());
        Self(Run {
            number,
            id,
            step,
            attempt,
            lateness,
            span: began..began,
            state: State::Cancelled,
        })
    }

    pub(super) fn succeed(mut self) {
        self.0.state = State::Succeeded;
    }
}

impl Drop for Reported {
    fn drop(&mut self) {
        self.0.span.end = now();
        Record::Run(self.0.clone()).report();
    }
}
