//! One pull request, and the messages that answer it.

use std::sync::Arc;
use std::time::Duration;

use async_nats::{Message, Subject};
use busway_core::envelope::{Envelope, header};
use busway_core::transport::{BrokerError, FETCH_BYTES};
use futures_util::StreamExt;
use tokio::time::{Instant, timeout_at};

use crate::connection::{Mailbox, Session, lost, silent};
use crate::names::CONSUMER;
use crate::server::Server;
use crate::wire;

/// How long a pull that should not wait stays open. Without an expiry, nats-server 2.9 never
/// answers one whose messages another worker took first.
pub(crate) const BRIEF: Duration = Duration::from_millis(20);

/// The longest that a pull stays open. A pull cannot be withdrawn without the risk of stranding a
/// message that is on its way, so a stopping worker waits for its last one to end.
pub(crate) const LONGEST: Duration = Duration::from_secs(1);

/// How long after its expiry a pull may still be answered.
const GRACE: Duration = Duration::from_secs(4);

/// A message that a consumer has delivered.
pub(crate) struct Pulled {
    pub(crate) message: Message,
    pub(crate) ack: Subject,
    deliveries: u64,
    pub(crate) sequence: u64,
    /// Counts the deliveries of its consumer.
    pub(crate) position: u64,
    /// When it was stored, in nanoseconds since 1970 by the server's clock.
    pub(crate) stored: u64,
}

impl Pulled {
    /// The subject is `$JS.ACK.stream.consumer` and five numbers. Newer servers may put a domain
    /// and an account before the stream.
    fn new(message: Message, ack: Subject) -> Self {
        let names = if ack.bytes().filter(|byte| *byte == b'.').count() > 8 { 6 } else { 4 };
        let mut numbers = ack.split('.').skip(names).map(|token| token.parse().unwrap_or(0));
        let [deliveries, sequence, position, stored] =
            [(); 4].map(|()| numbers.next().unwrap_or(0));
        Self { message, ack, deliveries, sequence, position, stored }
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        Some(self.message.headers.as_ref()?.get(name)?.as_str())
    }

    /// The count that a release carried over.
    pub(crate) fn earlier_redeliveries(&self) -> u32 {
        self.header(wire::REDELIVERIES).and_then(|count| count.parse().ok()).unwrap_or(0)
    }

    pub(crate) fn redeliveries(&self) -> u32 {
        let counted = u32::try_from(self.deliveries.saturating_sub(1)).unwrap_or(u32::MAX);
        counted.saturating_add(self.earlier_redeliveries())
    }

    pub(crate) fn envelope(&self) -> Envelope {
        let mut headers = wire::decode(self.message.headers.as_ref());
        if headers.get(header::ID).is_none() {
            match self.header("Nats-Msg-Id") {
                Some(id) => headers.push(header::ID, id),
                None => headers.set(header::ID, format_args!("{}-{}", self.stored, self.sequence)),
            }
        }
        Envelope { headers, body: self.message.payload.clone() }
    }
}

/// A request for up to so many messages. The server ends it as soon as it has given some and has
/// no more, so nothing is ever pushed to a worker that is not asking.
pub(crate) struct Pull {
    server: Arc<Server>,
    session: Arc<Session>,
    /// `None` once the request has ended.
    mailbox: Option<Mailbox>,
    reply: String,
    max: usize,
    deadline: Instant,
    taken: Vec<Pulled>,
}

impl Pull {
    pub(crate) async fn start(
        server: &Arc<Server>,
        stream: &str,
        max: usize,
        wait: Duration,
    ) -> Result<Self, BrokerError> {
        let session = server.connection.session().await?;
        let mut mailbox = session.mailbox().await?;
        let (reply, wait) = (mailbox.next_subject(), wait.clamp(BRIEF, LONGEST));
        // The server never exceeds `max_bytes`, so that must have room for the largest message.
        let (bytes, expires) = (FETCH_BYTES + server.max_payload(), wait.as_nanos());
        let body =
            format!(r#"{{"batch":{max},"max_bytes":{bytes},"no_wait":true,"expires":{expires}}}"#);
        let subject = format!("$JS.API.CONSUMER.MSG.NEXT.{stream}.{CONSUMER}");
        let sent = session.client.publish_with_reply(subject, reply.clone(), body.into()).await;
        sent.map_err(|_| lost())?;
        let (server, deadline) = (Arc::clone(server), Instant::now() + wait + GRACE);
        Ok(Self {
            server,
            session,
            mailbox: Some(mailbox),
            reply,
            max,
            deadline,
            taken: Vec::new(),
        })
    }

    /// Waits for the request to end. If this is dropped, a second call carries on.
    pub(crate) async fn finish(&mut self) -> Result<Vec<Pulled>, BrokerError> {
        let (session, deadline) = (Arc::clone(&self.session), self.deadline);
        let ended = timeout_at(deadline, session.closed.run_until_cancelled(self.collect())).await;
        if ended.is_err() {
            self.server.connection.distrust(&session);
        }
        let ended = ended.unwrap_or_else(|_| Some(Err(silent()))).unwrap_or_else(|| Err(lost()));
        match (self.mailbox.take(), ended) {
            (Some(mailbox), Ok(())) => session.recycle(mailbox),
            (_, Err(error)) if self.taken.is_empty() => return Err(error),
            _ => {}
        }
        Ok(std::mem::take(&mut self.taken))
    }

    async fn collect(&mut self) -> Result<(), BrokerError> {
        let Some(mailbox) = &mut self.mailbox else { return Ok(()) };
        while self.taken.len() < self.max {
            let mut message = mailbox.answers.next().await.ok_or_else(lost)?;
            if let Some(ack) = message.reply.take() {
                self.taken.push(Pulled::new(message, ack));
            } else if *message.subject == *self.reply {
                let status = message.status.map_or(0, u16::from);
                let cause =
                    message.description.as_deref().unwrap_or("it has no leader, or is gone");
                if matches!(status, 404 | 408) || cause.contains("Exceeds MaxBytes") {
                    break;
                }
                return Err(BrokerError::unavailable(format_args!(
                    "a NATS consumer ended a pull with status {status}: {cause}"
                )));
            }
        }
        Ok(())
    }
}
