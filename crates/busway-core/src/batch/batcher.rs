//! Each message of a batch goes through the middleware alone, and they are combined only here. So
//! each is traced, marked, retried and dead-lettered as if it had run alone.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::{BatchInHand, Batching};
use crate::attempt::{Context, Next, Skipped, Step};
use crate::error::BoxError;
use crate::failure::{Advice, Failure, try_again_soon};
use crate::gateway::ClaimState;
use crate::middleware::{CatchPanic, SendPending, Timeout};
use crate::transaction::{Commit, begin_transaction};

struct Batcher {
    batching: Batching,
    timeout: Duration,
    handler: Next,
    forming: Mutex<Option<Arc<Forming>>>,
}

#[derive(Default)]
struct Forming {
    members: Mutex<Vec<(Context, oneshot::Sender<Sequel>)>>,
    full: Notify,
}

/// What happens next to one message, after its batch has run.
enum Sequel {
    Settled(Result<(), BoxError>),
    /// The message joins a new batch, because another failed or had the same mark.
    RunAgain,
    /// The batch failed and no message is known to be the cause, so each runs alone.
    RunAlone,
}

/// Turns a handler of batches into a handler of messages.
pub(crate) fn batched(handler: Next, batching: Batching, timeout: Duration) -> Next {
    let batcher = Arc::new(Batcher { batching, timeout, handler, forming: Mutex::default() });
    Next::new(batcher, |batcher, ctx| Box::pin(batcher.handle(ctx)))
}

impl Batcher {
    async fn handle(self: &Arc<Self>, ctx: &Context) -> Result<(), BoxError> {
        // The batch has a timeout of its own.
        let _off_the_clock = ctx.stop_the_clock();
        let mut sequel = Sequel::RunAgain;
        loop {
            sequel = match sequel {
                Sequel::Settled(result) => return result,
                Sequel::RunAgain => self.join(ctx).await.unwrap_or(Sequel::RunAlone),
                Sequel::RunAlone => Box::pin(self.run(vec![ctx.clone()])).await.remove(0),
            };
            if !matches!(sequel, Sequel::Settled(_)) {
                ctx.pending().start_over();
            }
        }
    }

    fn join(self: &Arc<Self>, ctx: &Context) -> oneshot::Receiver<Sequel> {
        let (member, sequel) = oneshot::channel();
        let mut forming = self.forming.lock();
        let batch = forming.get_or_insert_with(|| {
            let batch = Arc::default();
            tokio::spawn(Arc::clone(self).lead(Arc::clone(&batch)));
            batch
        });
        let mut members = batch.members.lock();
        members.push((ctx.clone(), member));
        if members.len() >= self.batching.size {
            drop(members);
            batch.full.notify_one();
            *forming = None;
        }
        sequel
    }

    async fn lead(self: Arc<Self>, batch: Arc<Forming>) {
        let first = batch.members.lock().first().map(|(ctx, _)| ctx.site().shutdown.clone());
        let stop = first.unwrap_or_default();
        let window = tokio::time::timeout(self.batching.window, batch.full.notified());
        stop.run_until_cancelled(window).await;
        self.forming.lock().take_if(|forming| Arc::ptr_eq(forming, &batch));

        let mut members = std::mem::take(&mut *batch.members.lock());
        members.retain(|(_, member)| !member.is_closed());
        let (contexts, mut members): (Vec<_>, Vec<_>) = members.into_iter().unzip();
        let sequels = tokio::select! {
            biased;
            _ = join_all(members.iter_mut().map(oneshot::Sender::closed)) => return,
            sequels = self.run(contexts) => sequels,
        };
        for (member, sequel) in members.into_iter().zip(sequels) {
            let _ = member.send(sequel);
        }
    }

    /// Runs one or more messages as a batch, and returns what happens next to each.
    async fn run(&self, contexts: Vec<Context>) -> Vec<Sequel> {
        let batch = contexts[0].for_batch();
        let mut sequels: Vec<Option<Sequel>> = contexts.iter().map(|_| None).collect();
        if batch.site().transactional
            && let Err(error) = begin(&batch, &contexts, &mut sequels).await
        {
            let failure = Failure::from(error);
            return contexts.iter().map(|_| Sequel::Settled(Err(failure.clone().into()))).collect();
        }
        let undecided = contexts.iter().zip(&sequels).filter(|(_, sequel)| sequel.is_none());
        let members: Vec<_> = undecided.map(|(ctx, _)| ctx.clone()).collect();
        let count = members.len();
        batch.with_local(|batch: &mut BatchInHand| batch.members = members);

        let result = if count == 0 { Ok(()) } else { self.attempt(&batch).await };
        let BatchInHand { members, errors } = batch.with_local(std::mem::take);
        if batch.site().transactional && result.is_ok() {
            members.iter().for_each(Context::note_batch_commit);
        }
        let rolled_back_for_one = batch.site().transactional && errors.iter().any(Option::is_some);
        let mut errors = errors.into_iter();
        let mut decide = || match (errors.next().flatten(), &result) {
            (Some(error), _) => Sequel::Settled(Err(error)),
            (None, Ok(())) => Sequel::Settled(Ok(())),
            (None, Err(_)) if rolled_back_for_one => Sequel::RunAgain,
            (None, Err(failure))
                if count == 1 || matches!(failure.advice, Advice::Postpone(_) | Advice::Skip) =>
            {
                Sequel::Settled(Err(failure.clone().into()))
            }
            (None, Err(_)) => Sequel::RunAlone,
        };
        sequels.into_iter().map(|sequel| sequel.unwrap_or_else(&mut decide)).collect()
    }

    async fn attempt(&self, batch: &Context) -> Result<(), Failure> {
        let next = Timeout { limit: self.timeout, next: self.handler.clone() };
        if batch.site().transactional {
            CatchPanic { next: Commit { next: Gather { next } } }.run(batch).await
        } else {
            CatchPanic { next: SendPending { patience: self.timeout, for_batch: true, next } }
                .run(batch)
                .await
        }
    }
}

/// Begins the batch's transaction, and decides what follows for each message that it cannot mark.
async fn begin(
    batch: &Context,
    contexts: &[Context],
    sequels: &mut [Option<Sequel>],
) -> Result<(), BoxError> {
    let keys: Vec<_> = contexts.iter().map(Context::mark_key).collect();
    let mut seen = HashSet::new();
    let is_first: Vec<_> = keys.iter().map(|key| seen.insert(key)).collect();
    let distinct: Vec<_> =
        keys.iter().zip(&is_first).filter_map(|(key, first)| first.then_some(*key)).collect();
    let (transaction, states) = begin_transaction(batch, &distinct).await?;
    if let Some(shared) = batch.transaction() {
        *shared.lock().await = Some(transaction);
    }
    let mut states = states.into_iter();
    for ((ctx, sequel), is_first) in contexts.iter().zip(sequels).zip(is_first) {
        *sequel = match is_first.then(|| states.next()) {
            None => Some(Sequel::RunAgain),
            Some(Some(ClaimState::Claimed)) => None,
            Some(Some(ClaimState::Done)) => {
                ctx.skip(Skipped::Duplicate);
                Some(Sequel::Settled(Ok(())))
            }
            Some(_) => Some(Sequel::Settled(Err(try_again_soon(
                "another attempt has the message's claim",
            )))),
        };
    }
    Ok(())
}

/// Copies each message's sends into the batch's commit, or fails if any message has failed.
struct Gather<S> {
    next: S,
}

impl<S: Step> Step for Gather<S> {
    async fn run(&self, batch: &Context) -> Result<(), Failure> {
        self.next.run(batch).await?;
        let members = batch.with_local(|batch: &mut BatchInHand| {
            // A message whose lease was lost, or whose layer gave up, has dropped what it sent.
            // Its writes and its mark must not commit without that.
            batch.errors.resize_with(batch.members.len(), || None);
            for (member, error) in batch.members.iter().zip(&mut batch.errors) {
                if member.pending().is_closed() {
                    *error = Some(try_again_soon("the message has left its batch"));
                }
            }
            batch.errors.iter().all(Option::is_none).then(|| batch.members.clone())
        });
        let members = members.ok_or_else(|| BoxError::from("a message of the batch failed"))?;
        for member in &members {
            // Outermost first, so that what a layer sent precedes what its handler sent.
            let senders = Vec::from_iter(member.lineage());
            senders.iter().rev().for_each(|sender| sender.pending().copy_into(batch.pending()));
        }
        Ok(())
    }
}
