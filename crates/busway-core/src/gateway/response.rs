use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::transport::BrokerError;

/// Whoever waits for the answer to one request.
pub(crate) struct Caller<R> {
    pub(super) reply: oneshot::Sender<Result<R, BrokerError>>,
    pub(super) maybe_carried_out: bool,
    /// When it made the request, which is when its deadline began.
    pub(super) since: Instant,
}

impl<R> Caller<R> {
    pub(super) fn new(since: Instant) -> (Self, Response<R>) {
        let (reply, answer) = oneshot::channel();
        (Self { reply, maybe_carried_out: false, since }, Response(answer))
    }

    pub(super) fn fail(self, error: BrokerError) {
        let error = if self.maybe_carried_out { BrokerError::unknown(error) } else { error };
        let _ = self.reply.send(Err(error));
    }
}

/// Awaits the answer to one request.
pub(crate) struct Response<R>(oneshot::Receiver<Result<R, BrokerError>>);

impl<R> Response<R> {
    pub(super) fn ready(result: Result<R, BrokerError>) -> Self {
        let (reply, response) = oneshot::channel();
        let _ = reply.send(result);
        Self(response)
    }
}

impl<R> Future for Response<R> {
    type Output = Result<R, BrokerError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let dropped = |_| Err(BrokerError::unknown("the task that made the call has ended"));
        Pin::new(&mut self.0).poll(cx).map(|answer| answer.unwrap_or_else(dropped))
    }
}
