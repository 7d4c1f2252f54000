//! Loads a saga's instance before its handler, and saves it after.

use std::sync::Arc;

use super::stored::{Instance, Stored};
use super::{SagaId, SagaInHand, SagaTurns, swap};
use crate::attempt::transaction::is_open;
use crate::attempt::{Context, Next, Skipped};
use crate::envelope::{DeadReason, header};
use crate::error::BoxError;
use crate::failure::{Advice, advise, permanent, store_failure};
use crate::send::names;
use crate::transaction;

pub(crate) type KeyOf = Arc<dyn Fn(&Context) -> Result<String, BoxError> + Send + Sync>;

/// What becomes of a message whose saga has finished.
#[derive(Clone)]
pub(crate) enum Late {
    DeadLetter,
    Skip,
    Restart,
    Handle(Next),
}

pub(crate) struct SagaStep {
    pub(crate) name: &'static str,
    pub(crate) starts: bool,
    /// Reads the correlation key from the message.
    pub(crate) key_of: KeyOf,
    pub(crate) late: Late,
    pub(crate) handler: Next,
}

impl SagaStep {
    pub(crate) async fn run(&self, ctx: &Context) -> Result<(), BoxError> {
        let key = (self.key_of)(ctx)?;
        names::check_key("saga's key", &key).map_err(permanent)?;
        let id = SagaId { name: self.name.to_owned(), key };

        let record = match lock(ctx, &id).await {
            Err(_) if ctx.skipped().is_some() => return Ok(()),
            record => record?,
        };
        let is_timeout = ctx.headers().get(header::SAGA_TIMEOUT).is_some();
        let stored = match (record, &self.late) {
            (Stored::Running(record), _) => Some(record),
            // Finishing cancelled the timeout, which had already left for the broker.
            _ if is_timeout => return skip(ctx),
            (Stored::Absent, _) if self.starts => None,
            // The message that starts the saga may be on its way, so this one is retried.
            (Stored::Absent, _) => {
                return Err(
                    format!("the saga `{}` has no instance {:?} yet", id.name, id.key).into()
                );
            }
            (Stored::Finished, Late::Restart) => None,
            (Stored::Finished, Late::Skip) => return skip(ctx),
            (Stored::Finished, Late::Handle(handler)) => return handler.run(ctx).await,
            (Stored::Finished, Late::DeadLetter) => {
                let text = format!(
                    "the saga `{}` has already finished its instance {:?}: say what a late message \
                     does with `.on_late(..)`, `.skip_late()` or `.restart_late()`",
                    id.name, id.key
                );
                return Err(advise(DeadReason::Late, Advice::GiveUp, text));
            }
        };

        swap(ctx, Some(SagaInHand::Loaded(id.clone(), stored)));
        self.handler.run(ctx).await?;
        if ctx.skipped().is_some() {
            return Ok(());
        }

        let mut open = transaction::begin(ctx).await?;
        let instance =
            Instance { id: &id, store: ctx.store()?, transaction: &mut *open.transaction };
        let saved = match swap(ctx, None) {
            Some(SagaInHand::Saved(Ok(record))) => instance.save(record).await,
            Some(SagaInHand::Saved(Err(problem))) => {
                return Err(permanent(format!("the saga's state cannot be stored: {problem}")));
            }
            Some(SagaInHand::Finished) => instance.finish(ctx.site().keep_marks).await,
            _ => {
                return Err(
                    "the handler returned while a task of its own still held its saga".into()
                );
            }
        };
        saved.map_err(store_failure)
    }
}

/// Locks and reads the instance. It queues within this process first, and then in the store.
async fn lock(ctx: &Context, id: &SagaId) -> Result<Stored, BoxError> {
    // Waiting for the lock does not count towards the handler's timeout.
    let _off_the_clock = ctx.stop_the_clock();
    let site = ctx.site();
    let turn = match is_open(ctx) {
        // Do not queue: the attempt in front may be waiting for the connection that this one holds.
        true => None,
        false => Some(site.resource::<Arc<SagaTurns>>().take(id, &site.shutdown).await?),
    };
    let mut open = transaction::begin(ctx).await?;
    open.guards.push(Box::new(turn));
    let instance = Instance { id, store: ctx.store()?, transaction: &mut *open.transaction };
    instance.lock().await.map_err(store_failure)
}

fn skip(ctx: &Context) -> Result<(), BoxError> {
    ctx.skip(Skipped::Late);
    Ok(())
}
