//! Where an attempt keeps its transaction, between the extractor that begins it and the commit.

use std::sync::Arc;

use tokio::sync::Mutex;

use super::Context;
use crate::error::BoxError;
use crate::store::Transaction;

pub(crate) type SharedTransaction = Arc<Mutex<Option<Open>>>;

pub(crate) struct Open {
    pub(crate) transaction: Box<dyn Transaction>,
    /// Locks and permits that other attempts wait for, and that are dropped when it ends.
    pub(crate) guards: Vec<Box<dyn Send>>,
}

/// Takes the attempt's transaction in order to commit it, if one was begun.
pub(crate) fn take(ctx: &Context) -> Result<Option<Open>, BoxError> {
    let escaped = |_| "the handler returned while a task of its own still held its `Tx`";
    let shared = ctx.transaction().map(|shared| shared.try_lock().map_err(escaped)).transpose()?;
    Ok(shared.and_then(|mut shared| shared.take()))
}

/// Whether something has begun the transaction, or is beginning it.
pub(crate) fn is_open(ctx: &Context) -> bool {
    ctx.transaction().is_some_and(|shared| shared.try_lock().map_or(true, |open| open.is_some()))
}

/// Rolls the transaction back, as soon as nothing holds it. A `Context` may outlive its attempt,
/// so dropping that is not enough.
pub(crate) fn roll_back(shared: &SharedTransaction) {
    if let Ok(mut open) = shared.try_lock() {
        *open = None;
    } else if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        let shared = Arc::clone(shared);
        runtime.spawn(async move { *shared.lock().await = None });
    }
}
