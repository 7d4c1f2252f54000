//! One call that a layer makes to what it wraps.
//!
//! A layer may swallow an error, call again, or give up on a call that is running. So each call
//! has pending sends and a transaction of its own, which join the layer's only if the call succeeds.

use super::{Context, Next, transaction};
use crate::error::BoxError;

struct Call<'a> {
    outer: &'a Context,
    inner: Context,
    /// The layer had begun the transaction, so the call's writes cannot be kept apart.
    shares_transaction: bool,
    succeeded: bool,
}

pub(super) async fn run(next: &Next, outer: &Context) -> Result<(), BoxError> {
    let shares_transaction = transaction::is_open(outer);
    let inner = outer.for_call(shares_transaction);
    let mut call = Call { outer, inner, shares_transaction, succeeded: false };
    next.run(&call.inner).await?;

    if !shares_transaction
        && let (Some(open), Some(shared)) = (transaction::take(&call.inner)?, outer.transaction())
    {
        *shared.try_lock().map_err(|_| "the attempt's `Tx` is held elsewhere")? = Some(open);
    }
    outer.take_result_of(&call.inner);
    call.succeeded = true;
    Ok(())
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.outer.pending().end_call(self.inner.pending(), self.succeeded);
        if !self.succeeded {
            self.inner.transaction().into_iter().for_each(transaction::roll_back);
            if self.shares_transaction {
                self.outer.note_lost_writes();
            }
        }
    }
}
