use std::sync::Arc;

use super::Step;
use super::outbox::CloseOnDrop;
use crate::error::{BoxError, Error};
use crate::failure::{Failure, postpone, store_failure};
use crate::handler::{Context, SharedTransaction};
use crate::transport::deadline::{self, within};

/// Commits the attempt's transaction together with what the handler sent, if it succeeded.
///
/// It stands in for the idempotency and outbox steps, since the transaction carries the mark.
pub(crate) struct Commit<S> {
    pub(super) next: S,
}

impl<S: Step> Step for Commit<S> {
    async fn run(&self, ctx: &Context) -> Result<(), Failure> {
        let _open = (CloseOnDrop(ctx.outbox()), ctx.transaction().map(RollBackOnDrop));
        self.next.run(ctx).await?;
        if ctx.skipped().is_some() {
            return Ok(());
        }
        Ok(commit(ctx).await?)
    }
}

async fn commit(ctx: &Context) -> Result<(), BoxError> {
    let escaped = |_| "the handler returned while a task of its own still held its `Tx`";
    let shared = ctx.transaction().map(|shared| shared.try_lock().map_err(escaped)).transpose()?;
    // A layer may answer without calling the handler.
    let Some(mut transaction) = shared.and_then(|mut shared| shared.take()) else { return Ok(()) };

    let promised = ctx.outbox().promised_cancels();
    let parcels = ctx.outbox().close();
    if !parcels.is_empty() {
        let gateway = &ctx.site().sender.gateway;
        let stored = gateway.dispatch_in(transaction.connection(), parcels);
        match tokio::time::timeout(deadline::SETUP, stored).await {
            Ok(Ok(cancelled)) if cancelled.iter().take(promised).all(|won| *won) => {}
            Ok(Ok(_)) => return Err(postpone("a message fell due as the handler cancelled it")),
            Ok(Err(Error::Broker(error))) => return Err(store_failure(error)),
            Ok(Err(error)) => return Err(error.into()),
            Err(_) => return Err(store_failure(deadline::no_answer(deadline::SETUP))),
        }
    }
    // If its fate is unknown, the mark tells the next delivery whether it went through.
    within(deadline::SETUP, transaction.commit()).await.map_err(store_failure)
}

/// A `Context` may outlive its attempt, and must not keep the transaction open.
struct RollBackOnDrop<'a>(&'a SharedTransaction);

impl Drop for RollBackOnDrop<'_> {
    fn drop(&mut self) {
        if let Ok(mut transaction) = self.0.try_lock() {
            *transaction = None;
        } else if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let shared = Arc::clone(self.0);
            runtime.spawn(async move { *shared.lock().await = None });
        }
    }
}
