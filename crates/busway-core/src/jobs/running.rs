//! A tracked job while an attempt runs it.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::Either;
use parking_lot::Mutex;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::{Entry, JobState, JobStatus, Tracker, is_tracked};
use crate::attempt::{Context, Skipped, Step};
use crate::consumer::Activity;
use crate::error::{BoxError, Error};
use crate::failure::{Failure, try_again_soon};
use crate::gateway::Parcel;

/// How often a running job saves its progress, and looks whether it has been cancelled.
const HEARTBEAT: Duration = Duration::from_millis(500);
const MOST_PROGRESS_BYTES: usize = 16 << 10;

/// What a handler and the step around it tell each other.
#[derive(Default)]
struct Live {
    progress: Mutex<Option<String>>,
    cancel: CancellationToken,
    /// Whether the job's success is stored, or is part of the attempt's commit.
    is_recorded: AtomicBool,
}

impl Context {
    /// Sets the progress of a [tracked](crate::send::Sending::tracked) job, which others see within
    /// a second. It never waits for the store, and does nothing for a message that is not tracked.
    ///
    /// It fails if the value cannot be written as JSON of up to 16 KiB.
    pub async fn progress(&self, value: impl Serialize) -> Result<(), Error> {
        let Some(live) = live(self) else { return Ok(()) };
        let invalid = |problem: &dyn ToString| Error::invalid("the progress", problem.to_string());
        let json = serde_json::to_string(&value).map_err(|error| invalid(&error))?;
        if json.len() > MOST_PROGRESS_BYTES {
            return Err(invalid(&"its JSON is longer than the limit of 16 KiB"));
        }
        *live.progress.lock() = Some(json);
        Ok(())
    }

    /// Completes once this tracked job is [cancelled](super::Job::cancel), and never for a message
    /// that is not tracked.
    ///
    /// From then on the job ends as cancelled whatever the handler returns, and nothing that the
    /// attempt sent, or wrote in its `Tx`, is kept.
    pub async fn cancelled(&self) {
        let Some(live) = live(self) else { return std::future::pending().await };
        live.cancel.cancelled().await;
        self.lineage().for_each(|ctx| ctx.skip(Skipped::Unwanted));
    }
}

fn live(ctx: &Context) -> Option<Arc<Live>> {
    is_tracked(ctx.envelope()).then(|| ctx.extensions().get()).flatten()
}

/// Whether the attempt, which has succeeded, has itself seen to the job's status.
pub(super) fn is_recorded(ctx: &Context) -> bool {
    ctx.skipped().is_none() && live(ctx).is_some_and(|live| live.is_recorded.load(Relaxed))
}

/// Skips a job that has ended, and otherwise keeps its status true while the handler runs.
///
/// It stores the result after what the handler sent and before the idempotency mark, so neither a
/// crash nor a duplicate can lose it. With a transaction, they commit as one.
pub(crate) struct Track<S> {
    pub(crate) next: S,
}

impl<S: Step> Step for Track<S> {
    fn run(&self, ctx: &Context) -> impl Future<Output = Result<(), Failure>> + Send {
        match is_tracked(ctx.envelope()) && !ctx.site().is_reaction {
            true => Either::Right(Box::pin(self.run_tracked(ctx))),
            false => Either::Left(self.next.run(ctx)),
        }
    }
}

impl<S: Step> Track<S> {
    async fn run_tracked(&self, ctx: &Context) -> Result<(), Failure> {
        let tracker = ctx.site().resource::<Arc<Tracker>>();
        let Some(mut running) = Running::begin(ctx, tracker.lease).await? else { return Ok(()) };
        let live = Arc::<Live>::default();
        ctx.extensions().insert(Arc::clone(&live));
        let result = tokio::select! {
            biased;
            result = self.next.run(ctx) => result,
            never = running.keep_up(&live, tracker.lease) => match never {},
        };
        let status = running.entry.status.take();
        if result.is_err() && live.cancel.is_cancelled() {
            ctx.skip(Skipped::Unwanted);
            return Ok(());
        }
        result?;
        // A batch has had its commit, and a second one for each message would undo its purpose.
        let is_to_record = ctx.skipped().is_none() && !ctx.was_committed_in_a_batch();
        let Some(status) = status.filter(|_| is_to_record) else { return Ok(()) };

        let done = JobStatus {
            state: JobState::Done,
            progress: live.progress.lock().take(),
            result: ctx.take_reply().map(|json| String::from_utf8_lossy(&json).into_owned()),
            error: None,
            updated: ctx.clock().now(),
            ..status
        };
        let (store, version) = (running.entry.store, ctx.clock().new_id().as_u128());
        let write = done.write(store, version, Some(tracker.retention));
        if ctx.site().transactional {
            ctx.pending().hold([Parcel::Record(write)]).map_err(BoxError::from)?;
        } else {
            let _aside = ctx.site().permits.after_handler();
            store.change(write).await.map_err(try_again_soon)?;
        }
        live.is_recorded.store(true, Relaxed);
        Ok(())
    }
}

/// If it is dropped while it has a status, the attempt was interrupted, and the job waits again.
struct Running<'a> {
    ctx: &'a Context,
    entry: Entry<'a>,
}

impl<'a> Running<'a> {
    /// Returns `None`, and skips the message, if the job must not run.
    async fn begin(ctx: &'a Context, lease: Duration) -> Result<Option<Self>, BoxError> {
        let (mut entry, now) =
            (Entry::presumed(ctx.store()?, ctx.clock(), ctx.id()), ctx.clock().now());
        let mut skipped = None;
        let begin = |status: Option<&JobStatus>| {
            let waiting = || JobStatus::waiting(ctx.envelope(), ctx.endpoint(), now);
            let status = status.map_or_else(waiting, Clone::clone);
            skipped = match status.state {
                JobState::Done => Some(Skipped::Duplicate),
                JobState::Cancelled | JobState::Skipped => Some(Skipped::Unwanted),
                _ => status.cancelling.then_some(Skipped::Unwanted),
            };
            let (state, attempt, due) = (JobState::Running, ctx.attempt(), now + lease);
            skipped.is_none().then_some(JobStatus { state, attempt, progress: None, due, ..status })
        };
        let begun = entry.update(None, begin).await;
        ctx.site().status.report(Activity::Store, begun.as_ref().err());
        begun.map_err(try_again_soon)?;
        skipped.into_iter().for_each(|why| ctx.skip(why));
        Ok(skipped.is_none().then(|| Self { ctx, entry }))
    }

    /// A store that fails only makes the status late, so its errors are passed over.
    async fn keep_up(&mut self, live: &Live, lease: Duration) -> Infallible {
        loop {
            tokio::time::sleep(HEARTBEAT.min(lease / 4)).await;
            let _ = self.entry.refresh().await;
            let (now, progress) = (self.ctx.clock().now(), live.progress.lock().clone());
            let renew = |status: Option<&JobStatus>| {
                let status = status.filter(|status| status.state == JobState::Running)?;
                let is_news = status.progress != progress || status.due < now + lease * 2 / 3;
                let (progress, due) = (progress.clone(), now + lease);
                is_news.then(|| JobStatus { progress, due, ..status.clone() })
            };
            let _ = self.entry.update(None, renew).await;
            let is_cancelled = |it: &JobStatus| it.cancelling || it.state == JobState::Cancelled;
            if self.entry.status.as_ref().is_some_and(is_cancelled) {
                live.cancel.cancel();
            }
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let (Entry { store, version, status, .. }, clock) = (&mut self.entry, self.ctx.clock());
        if let Some(status) = status.take_if(|status| status.state == JobState::Running) {
            let waiting = status.set_back(JobState::Waiting, clock.now());
            drop(
                store.change(
                    waiting.write(store, clock.new_id().as_u128(), None).expecting(*version),
                ),
            );
        }
    }
}
