use std::any::Any;
use std::fmt::Display;
use std::ops::DerefMut;

use futures_util::future::BoxFuture;

use super::{Cause, InTx, Sender, names};
use crate::backend::deadline::{self, within};
use crate::error::Error;
use crate::gateway::Parcel;
use crate::store::{Answer, Peek, TimedChange};

/// The cancelling of a scheduled message. Awaiting it says whether a message was removed.
#[must_use = "nothing is cancelled until this is awaited"]
pub struct Cancelling<'a> {
    sender: &'a Sender,
    cause: Option<Cause<'a>>,
    key: Result<String, Error>,
}

impl<'a> Cancelling<'a> {
    pub(crate) fn new(sender: &'a Sender, cause: Option<Cause<'a>>, key: impl Display) -> Self {
        let key = key.to_string();
        let key = names::check_key("schedule key", &key).map(|()| key);
        if let (Err(problem), Some(cause)) = (&key, &cause) {
            cause.pending.note_refusal(problem);
        }
        Self { sender, cause, key: key.map_err(Error::BadName) }
    }

    /// Cancels inside a sqlx transaction on the store's database. See
    /// [`Sending::in_tx`](super::Sending::in_tx).
    pub fn in_tx(self, tx: &'a mut impl DerefMut<Target = impl Any + Send>) -> InTx<'a, bool> {
        let (withdrawn, parcels) = match withdraw(self.key, self.cause.as_ref()) {
            Ok((key, withdrawn)) => {
                (withdrawn, Ok(vec![Parcel::Waiting(TimedChange::Cancel(key))]))
            }
            Err(error) => (false, Err(error)),
        };
        let output =
            if withdrawn { |_| true } else { |answers: Vec<bool>| answers.contains(&true) };
        InTx { sender: self.sender, connection: &mut **tx, parcels, output }
    }
}

impl<'a> IntoFuture for Cancelling<'a> {
    type Output = Result<bool, Error>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { sender, cause, key } = self;
        Box::pin(async move {
            let (key, withdrawn) = withdraw(key, cause.as_ref())?;
            let won = match cause.filter(|cause| cause.transactional) {
                // The handler may be holding the transaction, so look from outside it. The commit
                // fails if the message can no longer be cancelled by then.
                Some(cause) => {
                    let store = sender.gateway.transactional_store("`cancel`")?;
                    let list = store.waiting_list();
                    let waiting = store.backend().peek(&list, Peek::key(&key));
                    !within(deadline::CALL, waiting).await?.is_empty()
                        && cause.pending.promise_cancel(key)?
                }
                None => {
                    let store = sender.gateway.store("`cancel`")?;
                    store.change_waiting(TimedChange::Cancel(key)).await? == Answer::Made
                }
            };
            Ok(won || withdrawn)
        })
    }
}

/// Takes back what the attempt itself has scheduled under the key, which is not yet in the store.
fn withdraw(
    key: Result<String, Error>,
    cause: Option<&Cause<'_>>,
) -> Result<(String, bool), Error> {
    let key = key?;
    let withdrawn = cause.map_or(Ok(false), |cause| cause.withdraw(&key))?;
    Ok((key, withdrawn))
}

brief_debug!(Cancelling<'a>, |it| key = it.key);
