//! The transaction of an attempt whose handler takes one. It begins with the first extractor that
//! asks, and the commit step ends it.

mod commit;
mod shares;

use std::any::{Any, type_name};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use tokio::sync::{OwnedMappedMutexGuard, OwnedMutexGuard};
use uuid::Uuid;

use crate::attempt::transaction::Open;
use crate::attempt::{Context, Extract, Needs, Skipped};
use crate::backend::deadline::{self, within};
use crate::consumer::Activity;
use crate::error::BoxError;
use crate::failure::{store_failure, try_again_soon};
use crate::gateway::{ClaimState, mark_if_unclaimed};
use crate::transport::BrokerErrorKind;

pub(crate) use commit::Commit;
pub(crate) use shares::{Share, Shares};

type Held<T> = OwnedMappedMutexGuard<Option<Open>, T>;

/// The attempt's database transaction, on a connection of type `C`. `busway::Tx` is this for
/// PostgreSQL.
///
/// If the handler succeeds, its writes, what it sent and the mark that the message is done commit
/// together. A message that is already marked never reaches the handler.
pub struct InTransaction<C>(Held<C>);

impl<C: Any + Send> Extract for InTransaction<C> {
    fn needs(needs: &mut Needs) {
        needs.connections.push(std::any::TypeId::of::<C>());
    }

    async fn extract(ctx: &Context) -> Result<Self, BoxError> {
        let held = OwnedMappedMutexGuard::try_map(begin(ctx).await?, |open| {
            open.transaction.connection().downcast_mut::<C>()
        });
        let wrong_store = |_| format!("the store has no connection of type `{}`", type_name::<C>());
        Ok(Self(held.map_err(wrong_store)?))
    }
}

impl<C> Deref for InTransaction<C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.0
    }
}

impl<C> DerefMut for InTransaction<C> {
    fn deref_mut(&mut self) -> &mut C {
        &mut self.0
    }
}

brief_debug!(InTransaction<C>);

/// Takes hold of the attempt's transaction, and begins it if nothing has yet.
pub(crate) async fn begin(ctx: &Context) -> Result<Held<Open>, BoxError> {
    let shared =
        ctx.transaction().ok_or("an extractor that takes `Tx` must pass on its `needs`")?;
    let mut held =
        Arc::clone(shared).try_lock_owned().map_err(|_| "the attempt's `Tx` is held elsewhere")?;
    let transaction = match held.take() {
        Some(transaction) => transaction,
        None => begin_with_mark(ctx).await?,
    };
    Ok(OwnedMutexGuard::map(held, |held| held.insert(transaction)))
}

/// Begins the transaction if nothing has, and says whether one has committed for this message before.
pub(crate) async fn is_marked_done(ctx: &Context) -> Result<bool, BoxError> {
    match begin(ctx).await {
        Err(_) if ctx.skipped().is_some() => Ok(true),
        begun => begun.map(|_| false),
    }
}

async fn begin_with_mark(ctx: &Context) -> Result<Open, BoxError> {
    if ctx.was_committed_in_a_batch() {
        return Ok(begin_transaction(ctx, &[]).await?.0);
    }
    let (transaction, states) = begin_transaction(ctx, &[ctx.mark_key()]).await?;
    match states[..] {
        [ClaimState::Claimed] => Ok(transaction),
        [ClaimState::Done] => Err(ctx.skip_from_extractor(Skipped::Duplicate)),
        _ => Err(try_again_soon("another attempt has the message's claim")),
    }
}

pub(crate) async fn begin_transaction(
    ctx: &Context,
    marks: &[Uuid],
) -> Result<(Open, Vec<ClaimState>), BoxError> {
    // Waiting for a connection does not count towards the handler's timeout.
    let _off_the_clock = ctx.stop_the_clock();
    let site = ctx.site();
    let store = site.sender.gateway.transactional_store("`Tx`")?;
    let share = tokio::select! {
        biased;
        share = site.resource::<Share>().take() => share,
        () = site.shutdown.cancelled() => return Err(try_again_soon("the worker is stopping")),
    };
    let marks = Vec::from_iter(marks.iter().map(|&key| mark_if_unclaimed(key, site.keep_marks)));
    let begun = within(deadline::SETUP, store.backend().begin(&marks)).await;
    site.status.report(Activity::Store, begun.as_ref().err());
    if begun.as_ref().is_err_and(|error| error.kind() == BrokerErrorKind::Missing) {
        store.prepare_again().await.map_err(store_failure)?;
    }
    let (transaction, answers) = begun.map_err(store_failure)?;
    let states = answers.into_iter().map(ClaimState::from).collect();
    Ok((Open { transaction, guards: vec![Box::new(share)] }, states))
}
