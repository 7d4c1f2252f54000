use super::is_marked_done;
use crate::attempt::transaction::{SharedTransaction, roll_back, take};
use crate::attempt::{Context, Step};
use crate::backend::deadline::{self, within};
use crate::error::{BoxError, Error};
use crate::failure::{Failure, store_failure, try_again_soon};
use crate::send::CloseOnDrop;

/// Commits the attempt's transaction together with what the handler sent, if it succeeded.
///
/// This step replaces `SendPending` and `Idempotency`, since the transaction writes the mark.
pub(crate) struct Commit<S> {
    pub(crate) next: S,
}

impl<S: Step> Step for Commit<S> {
    async fn run(&self, ctx: &Context) -> Result<(), Failure> {
        let _open = (CloseOnDrop(ctx.pending()), ctx.transaction().map(RollBackOnDrop));
        self.next.run(ctx).await?;
        if ctx.skipped().is_some() {
            return Ok(());
        }
        Ok(commit(ctx).await?)
    }
}

async fn commit(ctx: &Context) -> Result<(), BoxError> {
    if ctx.has_lost_writes() {
        return Err("a layer went on after a call that failed inside the layer's own `Tx`".into());
    }
    let promised = ctx.pending().promised_cancels();
    let parcels = ctx.pending().close();
    // A layer may send without a successful handler call, so the transaction may not have begun.
    if !parcels.is_empty() && is_marked_done(ctx).await? {
        return Ok(());
    }
    let Some(mut open) = take(ctx)? else { return Ok(()) };
    if !parcels.is_empty() {
        let gateway = &ctx.site().sender.gateway;
        let stored = gateway.dispatch_in(open.transaction.connection(), parcels);
        match tokio::time::timeout(deadline::SETUP, stored).await {
            Ok(Ok(cancelled)) if cancelled.iter().take(promised).all(|won| *won) => {}
            Ok(Ok(_)) => {
                return Err(try_again_soon("a message fell due as the handler cancelled it"));
            }
            Ok(Err(Error::Broker(error))) => return Err(store_failure(error)),
            Ok(Err(error)) => return Err(error.into()),
            Err(_) => return Err(store_failure(deadline::no_answer(deadline::SETUP))),
        }
    }
    // If the commit's result is unknown, the mark tells the next delivery whether it succeeded.
    within(deadline::SETUP, open.transaction.commit()).await.map_err(store_failure)
}

struct RollBackOnDrop<'a>(&'a SharedTransaction);

impl Drop for RollBackOnDrop<'_> {
    fn drop(&mut self) {
        roll_back(self.0);
    }
}
