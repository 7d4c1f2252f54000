//! Sagas: state that lasts across messages, and commits with what its handlers send.

mod step;
mod stored;
mod turns;

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::attempt::{Context, Extract, Needs, Skipped};
use crate::backend::fingerprint;
use crate::envelope::header;
use crate::error::{BoxError, Error};
use crate::message::{AsCommand, json};

pub(crate) use step::{KeyOf, Late, SagaStep};
pub use stored::{RunningSaga, SagaId};
pub(crate) use stored::{read, running};
pub(crate) use turns::SagaTurns;

/// The state of a saga. A new instance begins as the default.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a saga's state",
    note = "add `impl SagaState for {Self} {{ const NAME: &str = \"..\"; }}`, and derive `Default`, `Serialize` and `Deserialize`"
)]
pub trait SagaState: Default + Serialize + DeserializeOwned + Send + 'static {
    /// The name that its instances are stored under, so keep it once deployed.
    const NAME: &'static str;
}

/// The instance of a saga that a message belongs to. It dereferences to its state.
///
/// Messages for one instance run one at a time, in any number of workers. If the handler succeeds,
/// the state, its timeouts and what the handler sent commit together.
///
/// ```
/// # use busway::prelude::*;
/// # use std::time::Duration;
/// # #[derive(Serialize, Deserialize, Event)] struct OrderPlaced { order: u64, cents: u64 }
/// # #[derive(Serialize, Deserialize, Event)] struct Paid { order: u64, cents: u64 }
/// # #[derive(Serialize, Deserialize, Command)] struct GiveUp { order: u64 }
/// #[derive(Default, Serialize, Deserialize)]
/// struct Invoice { owed: u64 }
///
/// impl SagaState for Invoice { const NAME: &str = "invoice"; }
///
/// async fn open(event: OrderPlaced, mut invoice: Saga<Invoice>) -> Result<(), busway::Error> {
///     invoice.owed = event.cents;
///     invoice.set_timeout("unpaid", Duration::from_hours(24), GiveUp { order: event.order })
/// }
///
/// async fn credit(event: Paid, mut invoice: Saga<Invoice>) {
///     invoice.owed = invoice.owed.saturating_sub(event.cents);
///     if invoice.owed == 0 {
///         invoice.finish();
///     }
/// }
///
/// let invoices = Endpoint::new("invoices")
///     .handle(open.starts_saga(|event| event.order))
///     .handle(credit.continues_saga(|event| event.order))
///     .handle((async |_: GiveUp, mut invoice: Saga<Invoice>| invoice.finish())
///         .continues_saga(|cmd| cmd.order));
/// ```
pub struct Saga<S: SagaState> {
    record: Record<S>,
    id: SagaId,
    is_new: bool,
    finished: bool,
    ctx: Context,
}

/// An instance as it is stored.
#[derive(Default, Serialize, Deserialize)]
struct Record<S> {
    state: S,
    /// Each pending timeout's token. A timeout that reached the broker before it was replaced or
    /// cancelled carries a token that is no longer here, and is ignored.
    timeouts: BTreeMap<String, String>,
}

/// An instance on its way into a handler, or back out.
pub(crate) enum SagaInHand {
    Loaded(SagaId, Option<String>),
    Saved(Result<String, String>),
    Finished,
}

/// Stores `saga` in the attempt's context, and returns what was there.
fn swap(ctx: &Context, saga: Option<SagaInHand>) -> Option<SagaInHand> {
    ctx.with_local(|held| std::mem::replace(held, saga))
}

impl<S: SagaState> Saga<S> {
    /// The correlation key.
    pub fn key(&self) -> &str {
        &self.id.key
    }

    /// Whether this message starts the instance.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// Sends `command` to this endpoint after `delay`, in place of any timeout of that name.
    pub fn set_timeout(
        &mut self,
        name: &str,
        delay: Duration,
        command: impl AsCommand,
    ) -> Result<(), Error> {
        let token = self.ctx.clock().new_id().to_string();
        let sending = self.ctx.send(command).to(self.ctx.endpoint()).after(delay);
        sending.schedule_key(self.timeout_key(name)).hold_with(header::SAGA_TIMEOUT, &token)?;
        self.record.timeouts.insert(name.to_owned(), token);
        Ok(())
    }

    /// Makes sure that the timeout of that name never reaches a handler, even if it is due.
    pub fn cancel_timeout(&mut self, name: &str) {
        if self.record.timeouts.remove(name).is_some() {
            self.ctx.pending().cancel_at_commit(self.timeout_key(name));
        }
    }

    /// Ends the instance and cancels its timeouts. For as long as the endpoint keeps its marks,
    /// later messages for it, starters too, are [late](crate::handler::Handler::on_late).
    pub fn finish(&mut self) {
        self.finished = true;
    }

    fn timeout_key(&self, name: &str) -> String {
        format!("saga:{}", fingerprint(&["busway", &self.id.name, &self.id.key, name]))
    }
}

impl<S: SagaState> Extract for Saga<S> {
    fn needs(needs: &mut Needs) {
        needs.sagas.push(S::NAME);
    }

    async fn extract(ctx: &Context) -> Result<Self, BoxError> {
        let Some(SagaInHand::Loaded(id, stored)) = swap(ctx, None) else {
            return Err("the saga is not loaded, or has been taken by another argument".into());
        };
        let unreadable = |_| format!("the stored state of the saga {id:?} does not fit its type");
        let decoded = stored
            .as_deref()
            .map(serde_json::from_str::<Record<S>>)
            .transpose()
            .map_err(unreadable)?;
        let mut record = decoded.unwrap_or_default();
        if let Some(token) = ctx.headers().get(header::SAGA_TIMEOUT)
            && record.timeouts.extract_if(.., |_, pending| pending == token).next().is_none()
        {
            return Err(ctx.skip_from_extractor(Skipped::Late));
        }
        Ok(Self { record, id, is_new: stored.is_none(), finished: false, ctx: ctx.clone() })
    }
}

/// The handler owns the instance, so dropping it is what hands its state back to be saved.
impl<S: SagaState> Drop for Saga<S> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let outcome = if self.finished {
            let pending: Vec<_> = self.record.timeouts.keys().cloned().collect();
            pending.iter().for_each(|name| self.cancel_timeout(name));
            SagaInHand::Finished
        } else {
            SagaInHand::Saved(json::encode_text(&self.record))
        };
        swap(&self.ctx, Some(outcome));
    }
}

impl<S: SagaState> Deref for Saga<S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.record.state
    }
}

impl<S: SagaState> DerefMut for Saga<S> {
    fn deref_mut(&mut self) -> &mut S {
        &mut self.record.state
    }
}

brief_debug!(Saga<S: SagaState>, |it| id = it.id);
