//! Loads a saga's instance before its handler, and saves it after.

use std::sync::Arc;

use super::saga::SagaInHand;
use super::{Context, Next, Skipped, transaction};
use crate::envelope::header;
use crate::error::BoxError;
use crate::failure::{permanent, store_failure};
use crate::send::names;
use crate::store::{SagaId, SagaRecord};
use crate::transport::deadline::{self, within};

pub(super) type KeyOf = Arc<dyn Fn(&Context) -> Result<String, BoxError> + Send + Sync>;

pub(super) struct SagaStep {
    pub(super) name: &'static str,
    pub(super) starts: bool,
    /// Reads the correlation key from the message.
    pub(super) key_of: KeyOf,
    pub(super) handler: Next,
}

impl SagaStep {
    pub(super) async fn run(&self, ctx: &Context) -> Result<(), BoxError> {
        let key = (self.key_of)(ctx)?;
        names::check_key("saga's key", &key).map_err(permanent)?;
        let id = SagaId { name: self.name.to_owned(), key };

        let mut transaction = match transaction::begin(ctx).await {
            Err(_) if ctx.skipped().is_some() => return Ok(()),
            begun => begun?,
        };
        let is_timeout = ctx.headers().get(header::SAGA_TIMEOUT).is_some();
        // The wait for an instance's other messages is no fault of this one's.
        let off_the_clock = ctx.stop_the_clock();
        let locked = within(deadline::SETUP, transaction.lock_saga(&id)).await;
        drop(off_the_clock);
        let stored = match locked.map_err(store_failure)? {
            SagaRecord::Running(record) => Some(record),
            SagaRecord::Absent if self.starts && !is_timeout => None,
            // Its starter may be on the way, so this climbs the ladder.
            SagaRecord::Absent if !is_timeout => {
                return Err(
                    format!("the saga `{}` has no instance {:?} yet", id.name, id.key).into()
                );
            }
            SagaRecord::Absent | SagaRecord::Finished => {
                ctx.skip(Skipped::Late);
                return Ok(());
            }
        };
        drop(transaction);

        ctx.swap_saga(Some(SagaInHand::Loaded(id.clone(), stored)));
        self.handler.run(ctx).await?;
        if ctx.skipped().is_some() {
            return Ok(());
        }

        let mut transaction = transaction::begin(ctx).await?;
        let saved = match ctx.swap_saga(None) {
            Some(SagaInHand::Saved(Ok(record))) => transaction.save_saga(&id, &record).await,
            Some(SagaInHand::Saved(Err(problem))) => {
                return Err(format!("the saga's state cannot be stored: {problem}").into());
            }
            Some(SagaInHand::Finished) => transaction.finish_saga(&id, ctx.site().keep_marks).await,
            _ => {
                return Err(
                    "the handler returned while a task of its own still held its saga".into()
                );
            }
        };
        saved.map_err(store_failure)
    }
}
