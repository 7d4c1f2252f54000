use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::response::Response;
use crate::store::Answer;
use crate::transport::{Accepted, BrokerError};

/// A future for the result of dispatching one parcel.
pub(crate) enum Dispatched {
    Known(Option<Result<(), BrokerError>>),
    Sent(Response<Accepted>),
    Listed(Response<Answer>),
}

impl Future for Dispatched {
    type Output = Result<(), BrokerError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match &mut *self {
            Self::Known(result) => {
                // A loop of sends that never wait must still let other tasks run.
                ready!(tokio::task::coop::poll_proceed(cx)).made_progress();
                result.take().map_or(Poll::Pending, Poll::Ready)
            }
            Self::Sent(answer) => Pin::new(answer).poll(cx).map_ok(drop),
            Self::Listed(answer) => Pin::new(answer).poll(cx).map_ok(drop),
        }
    }
}
