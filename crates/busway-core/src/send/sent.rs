use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::{Cause, One, Options, Sender};
use crate::error::Error;
use crate::gateway::Fate;

/// The future of one send or publish. The message is on its way whether or not it is awaited.
#[must_use = "only awaiting this tells whether the message was stored"]
pub struct Sent(Result<Fate, Option<Error>>);

impl Sent {
    pub(super) fn new(
        sender: &Sender,
        cause: Option<Cause<'_>>,
        draft: Result<One, Error>,
        options: Options,
    ) -> Self {
        let parcel = draft.and_then(|One(draft)| sender.parcel(draft, &options, cause.as_ref()));
        let fate = parcel.and_then(|parcel| match cause {
            Some(cause) => cause.outbox.hold([parcel]).map(|()| Fate::Known(Some(Ok(())))),
            None => Ok(sender.gateway.dispatch(parcel)),
        });
        Self(fate.map_err(Some))
    }
}

impl Future for Sent {
    type Output = Result<(), Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match &mut self.0 {
            Ok(fate) => Pin::new(fate).poll(cx).map_err(Error::of_send),
            Err(refusal) => refusal.take().map_or(Poll::Pending, |error| Poll::Ready(Err(error))),
        }
    }
}

impl fmt::Debug for Sent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sent").finish_non_exhaustive()
    }
}
