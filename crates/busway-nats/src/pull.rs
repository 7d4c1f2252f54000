//! One pull request, and the messages that answer it.

use std::sync::Arc;
use std::time::Duration;

use async_nats::StatusCode;
use busway_core::transport::{BrokerError, FETCH_BYTES};
use futures_util::StreamExt;
use tokio::time::{Instant, timeout_at};

use crate::connection::{Mailbox, Session, lost, silent};
use crate::names::CONSUMER;
use crate::pulled::Pulled;
use crate::server::Server;

/// How long a pull that should not wait stays open. Without an expiry, nats-server 2.9 never
/// answers one whose messages another worker took first.
const BRIEF: Duration = Duration::from_millis(100);

/// The longest that a pull stays open. A pull cannot be withdrawn without the risk of stranding a
/// message that is on its way, so a stopping worker waits for its last one to end.
pub(crate) const LONGEST: Duration = Duration::from_secs(1);

/// How long the server may take to answer a probe.
const GRACE: Duration = Duration::from_secs(4);

const BAD_REQUEST: u16 = 400;

/// A request for up to so many messages. The server ends it as soon as it has given some and has
/// no more, so nothing is ever pushed to a worker that is not asking.
pub(crate) struct Pull {
    server: Arc<Server>,
    session: Arc<Session>,
    /// `None` once the request has ended.
    mailbox: Option<Mailbox>,
    subject: String,
    reply: String,
    max: usize,
    wait: Duration,
    stage: Stage,
    stage_ends: Instant,
    taken: Vec<Pulled>,
}

/// nats-server 2.9 drops a pull without a word if it expires while a message is being loaded for
/// it. So an overdue pull is followed by a probe: a malformed request, whose refusal comes after
/// every message that was delivered before it.
#[derive(Clone, Copy)]
enum Stage {
    Open,
    /// The answer to this probe shows that the server has had the pull, which may have been late.
    FirstProbe,
    Expiring,
    /// The answer to this one shows that the pull has expired, and that nothing more will come.
    LastProbe,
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
        let wait = wait.clamp(BRIEF, LONGEST);
        let pull = Self {
            server: Arc::clone(server),
            session,
            reply: mailbox.next_subject(),
            mailbox: Some(mailbox),
            subject: format!("$JS.API.CONSUMER.MSG.NEXT.{stream}.{CONSUMER}"),
            max,
            wait,
            stage: Stage::Open,
            stage_ends: Instant::now() + wait + BRIEF,
            taken: Vec::new(),
        };
        // The server never exceeds `max_bytes`, so that must have room for the largest message.
        let (bytes, expires) = (FETCH_BYTES + server.max_payload(), wait.as_nanos());
        let body =
            format!(r#"{{"batch":{max},"max_bytes":{bytes},"no_wait":true,"expires":{expires}}}"#);
        pull.request(body).await?;
        Ok(pull)
    }

    async fn request(&self, body: String) -> Result<(), BrokerError> {
        let (subject, reply) = (self.subject.clone(), self.reply.clone());
        self.session
            .client
            .publish_with_reply(subject, reply, body.into())
            .await
            .map_err(|_| lost())
    }

    /// Waits for the request to end. If this is dropped, a second call carries on.
    pub(crate) async fn finish(&mut self) -> Result<Vec<Pulled>, BrokerError> {
        let session = Arc::clone(&self.session);
        let ended = session.closed.run_until_cancelled(self.see_through()).await;
        match (self.mailbox.take(), ended.unwrap_or_else(|| Err(lost()))) {
            (Some(mailbox), Ok(())) => session.recycle(mailbox),
            (_, Err(error)) if self.taken.is_empty() => return Err(error),
            _ => {}
        }
        Ok(std::mem::take(&mut self.taken))
    }

    async fn see_through(&mut self) -> Result<(), BrokerError> {
        loop {
            let status = timeout_at(self.stage_ends, self.collect()).await.ok().transpose()?;
            let (stage, lasts) = match (status, self.stage) {
                (Some(BAD_REQUEST), Stage::FirstProbe) => (Stage::Expiring, self.wait),
                (Some(_), _) => return Ok(()),
                (None, Stage::Open) => self.probe(Stage::FirstProbe).await?,
                (None, Stage::Expiring) => self.probe(Stage::LastProbe).await?,
                (None, _) => {
                    self.server.connection.distrust(&self.session);
                    return Err(silent());
                }
            };
            (self.stage, self.stage_ends) = (stage, Instant::now() + lasts);
        }
    }

    async fn probe(&self, stage: Stage) -> Result<(Stage, Duration), BrokerError> {
        self.request("{".into()).await.map(|()| (stage, GRACE))
    }

    /// Takes messages until there are enough or a status comes, and gives that status.
    async fn collect(&mut self) -> Result<u16, BrokerError> {
        while let Some(mailbox) = &mut self.mailbox
            && self.taken.len() < self.max
        {
            let mut message = mailbox.answers.next().await.ok_or_else(lost)?;
            if let Some(ack) = message.reply.take() {
                self.taken.push(Pulled::new(message, ack));
            } else if *message.subject == *self.reply {
                let status = message.status.map_or(0, u16::from);
                let cause =
                    message.description.as_deref().unwrap_or("it has no leader, or is gone");
                let is_probed = status == BAD_REQUEST && !matches!(self.stage, Stage::Open);
                if is_probed || matches!(status, 404 | 408) || cause.contains("Exceeds MaxBytes") {
                    return Ok(status);
                }
                return Err(BrokerError::unavailable(format_args!(
                    "a NATS consumer ended a pull with status {status}: {cause}"
                )));
            }
        }
        Ok(StatusCode::OK.as_u16())
    }
}
