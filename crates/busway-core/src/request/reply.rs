//! The handler's side of request and reply.

use bytes::Bytes;
use uuid::Uuid;

use crate::attempt::Context;
use crate::envelope::header::{self, reply};
use crate::envelope::{Envelope, Headers};
use crate::gateway::Gateway;
use crate::transport::{Destination, Due, Outgoing, Successor};

/// The reply to a request that was handled or skipped.
pub(crate) fn of_success(ctx: &Context) -> Option<Outgoing> {
    ctx.headers().get(header::REPLY_TO)?;
    match ctx.take_reply().filter(|_| ctx.skipped().is_none()) {
        Some(body) => reply_to(ctx.envelope(), reply::HANDLED, body),
        None => reply_to(ctx.envelope(), reply::SKIPPED, NULL),
    }
}

/// The reply to a request that is about to be dead-lettered.
pub(crate) fn of_failure(request: &Envelope, successors: &[Successor]) -> Option<Outgoing> {
    let Some(Successor::Dead { stamp }) = successors.first() else { return None };
    let mut reply = reply_to(request, reply::FAILED, NULL)?;
    for name in [header::DEAD_REASON, header::ERROR] {
        let value = stamp.get(name).or_else(|| request.headers.get(name));
        reply.envelope.headers.push(name, value.unwrap_or_default());
    }
    Some(reply)
}

/// Only logs a failure, since a timeout for the caller is better than handling a request twice.
pub(crate) async fn send(gateway: &Gateway, reply: Outgoing) {
    if let Err(error) = gateway.reply(reply).await {
        tracing::warn!(%error, "a reply could not be sent");
    }
}

const NULL: Bytes = Bytes::from_static(b"null");

fn reply_to(request: &Envelope, outcome: &str, body: Bytes) -> Option<Outgoing> {
    let to: Uuid = request.headers.get(header::REPLY_TO)?.parse().ok()?;
    let headers =
        Headers::from_iter([(header::TYPE, outcome), (header::CAUSATION_ID, request.id()?)]);
    let inbox = Destination::Inbox(to.to_string().as_str().into());
    Some(Outgoing::new(inbox, Due::Now, Envelope { headers, body }))
}
