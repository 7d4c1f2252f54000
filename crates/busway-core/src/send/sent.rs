use std::pin::Pin;
use std::task::{Context, Poll};

use super::{Cause, One, Options, Sender};
use crate::error::Error;
use crate::gateway::Dispatched;

/// The future of one send or publish. The message is on its way whether or not it is awaited.
///
/// A caller that stops waiting, at a timeout say, abandons the message: it is discarded if it has
/// not yet left the process, and may be stored otherwise.
#[must_use = "only awaiting this tells whether the message was stored"]
pub struct Sent {
    fate: Result<Dispatched, Option<Error>>,
    awaited: bool,
}

impl Sent {
    pub(super) fn new(
        sender: &Sender,
        cause: Option<Cause<'_>>,
        draft: Result<One, Error>,
        options: Options,
    ) -> Self {
        let parcel = draft.and_then(|One(draft)| sender.parcel(draft, &options, cause.as_ref()));
        let fate = parcel.and_then(|parcel| match cause {
            Some(cause) => cause.pending.hold([parcel]).map(|()| Dispatched::Known(Some(Ok(())))),
            None => Ok(sender.gateway.dispatch(parcel)),
        });
        Self { fate: fate.map_err(Some), awaited: false }
    }
}

impl Future for Sent {
    type Output = Result<(), Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.awaited = true;
        match &mut self.fate {
            Ok(fate) => Pin::new(fate).poll(cx).map_err(Error::of_send),
            Err(refusal) => refusal.take().map_or(Poll::Pending, |error| Poll::Ready(Err(error))),
        }
    }
}

/// A send that was never polled must still go out, so a spawned task awaits it instead.
impl Drop for Sent {
    fn drop(&mut self) {
        if !self.awaited
            && let Ok(fate @ Dispatched::Sent(_)) = std::mem::replace(&mut self.fate, Err(None))
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(fate);
        }
    }
}

brief_debug!(Sent);
