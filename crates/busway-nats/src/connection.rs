//! Connections, and pipelined requests on them.
//!
//! A connection that drops is given up, not resumed. Its calls then fail at once instead of
//! waiting in the client's buffer, and the next call dials again.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use async_nats::client::PublishErrorKind;
use async_nats::{
    Client, ConnectErrorKind, ConnectOptions, Event, HeaderMap, Message, PublishError, ServerAddr,
    Subscriber,
};
use busway_core::transport::{BrokerError, Link};
use bytes::Bytes;
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// Shorter than the core's deadline, so that the requests which were answered keep their answers.
const PATIENCE: Duration = Duration::from_secs(8);

/// Opens connections to the hosts of the URL, and to no others.
pub(crate) struct Dialer {
    hosts: Vec<ServerAddr>,
    options: ConnectOptions,
    next: AtomicUsize,
    /// The `max_payload` of the server that was reached last.
    pub(crate) max_payload: AtomicUsize,
}

impl Dialer {
    pub(crate) fn new(hosts: Vec<ServerAddr>, options: ConnectOptions) -> Self {
        // The addresses that a cluster announces would lead around a proxy.
        let options = options.ignore_discovered_servers().max_reconnects(1);
        Self { hosts, options, next: AtomicUsize::new(0), max_payload: AtomicUsize::new(0) }
    }

    async fn dial(&self) -> Result<Arc<Session>, BrokerError> {
        let mut failures = Vec::new();
        for _ in &self.hosts {
            // Moving on before the attempt keeps a silent host from taking every call's time.
            let host = &self.hosts[self.next.fetch_add(1, Relaxed) % self.hosts.len()];
            let closed = CancellationToken::new();
            let on_event = closed.clone();
            let options = self.options.clone().event_callback(move |event| {
                match event {
                    Event::Disconnected | Event::Closed => on_event.cancel(),
                    Event::ServerError(error) => tracing::warn!(%error, "NATS reported an error"),
                    _ => {}
                }
                std::future::ready(())
            });
            match options.connect(host.clone()).await {
                Ok(client) => {
                    self.max_payload.store(client.max_payload(), Relaxed);
                    return Ok(Arc::new(Session { client, closed, idle: Mutex::default() }));
                }
                Err(error) if error.kind() == ConnectErrorKind::AuthorizationViolation => {
                    let hint = "the login failed with an authorization violation";
                    failures.push(format!("{}:{}: {hint}", host.host(), host.port()));
                }
                Err(error) => failures.push(format!("{}:{}: {error}", host.host(), host.port())),
            }
        }
        let failures = failures.join("; ");
        Err(BrokerError::unavailable(format_args!("cannot connect to NATS at {failures}")))
    }
}

/// One connection.
pub(crate) struct Session {
    pub(crate) client: Client,
    pub(crate) closed: CancellationToken,
    idle: Mutex<Vec<Mailbox>>,
}

/// A subscription for answers. It serves one call at a time, and is kept for the next because a
/// cluster tells every node of each new subscription.
pub(crate) struct Mailbox {
    pub(crate) answers: Subscriber,
    stem: String,
    used: usize,
}

impl Mailbox {
    /// A reply subject that no earlier request had.
    pub(crate) fn next_subject(&mut self) -> String {
        self.used += 1;
        format!("{}{}", self.stem, self.used - 1)
    }
}

impl Session {
    pub(crate) async fn mailbox(&self) -> Result<Mailbox, BrokerError> {
        if let Some(mailbox) = self.idle.lock().pop() {
            return Ok(mailbox);
        }
        let stem = self.client.new_inbox() + ".";
        Ok(Mailbox { answers: self.subscribe(format!("{stem}*")).await?, stem, used: 0 })
    }

    /// Takes back a mailbox that expects no further answer.
    pub(crate) fn recycle(&self, mailbox: Mailbox) {
        self.idle.lock().push(mailbox);
    }

    pub(crate) async fn subscribe(&self, subject: String) -> Result<Subscriber, BrokerError> {
        self.client.subscribe(subject).await.map_err(|_| lost())
    }

    /// Publishes a message that gets no answer.
    pub(crate) async fn tell(&self, request: Request) -> Result<(), BrokerError> {
        let Request { subject, headers, body } = request;
        self.client.publish_with_headers(subject, headers, body).await.map_err(unsent)
    }

    async fn ask(
        &self,
        requests: Vec<Request>,
        answers: &mut [Option<Answer>],
    ) -> Result<(), BrokerError> {
        let mut mailbox = self.mailbox().await?;
        let (first, mut awaited) = (mailbox.used, 0);
        for (Request { subject, headers, body }, answer) in requests.into_iter().zip(&mut *answers)
        {
            let reply = mailbox.next_subject();
            match self.client.publish_with_reply_and_headers(subject, reply, headers, body).await {
                Ok(()) => awaited += 1,
                Err(error) => *answer = Some(Err(unsent(error))),
            }
        }
        while awaited > 0 {
            let message = mailbox.answers.next().await.ok_or_else(lost)?;
            let number = message.subject.strip_prefix(&mailbox.stem);
            let index = number.and_then(|it| it.parse::<usize>().ok()?.checked_sub(first));
            if let Some(answer @ None) = index.and_then(|index| answers.get_mut(index)) {
                *answer = Some(Ok(message));
                awaited -= 1;
            }
        }
        self.recycle(mailbox);
        Ok(())
    }
}

/// A message to publish.
#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) subject: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Request {
    pub(crate) fn new(subject: impl Into<String>, body: impl Into<Bytes>) -> Self {
        Self { subject: subject.into(), headers: HeaderMap::new(), body: body.into() }
    }
}

pub(crate) type Answer = Result<Message, BrokerError>;

/// A connection that is replaced when it drops or goes silent.
pub(crate) struct Connection {
    pub(crate) dialer: Arc<Dialer>,
    link: Link<Arc<Session>>,
}

impl Connection {
    pub(crate) fn new(dialer: Arc<Dialer>) -> Self {
        Self { dialer, link: Link::default() }
    }

    pub(crate) async fn session(&self) -> Result<Arc<Session>, BrokerError> {
        self.link.discard_if(|session| session.closed.is_cancelled());
        let lent = self.link.lend(|| self.dialer.dial()).await?;
        let session = Arc::clone(&lent);
        lent.keep();
        Ok(session)
    }

    /// Makes later calls dial again. Calls that are under way on the session carry on.
    pub(crate) fn distrust(&self, session: &Arc<Session>) {
        self.link.discard_if(|current| Arc::ptr_eq(current, session));
    }

    /// Publishes all the requests in order, and only then waits for the answer to each.
    pub(crate) async fn ask_all(&self, requests: Vec<Request>) -> Vec<Answer> {
        if requests.is_empty() {
            return Vec::new();
        }
        self.link.discard_if(|session| session.closed.is_cancelled());
        let session = match self.link.lend(|| self.dialer.dial()).await {
            Ok(session) => session,
            Err(error) => return vec![Err(error); requests.len()],
        };
        let mut answers = vec![None; requests.len()];
        let asking = session.closed.run_until_cancelled(session.ask(requests, &mut answers));
        let outcome = tokio::time::timeout(PATIENCE, asking).await;
        if matches!(outcome, Ok(Some(Ok(())))) {
            session.keep();
        }
        let failure = || Err(if outcome.is_err() { silent() } else { lost() });
        answers.into_iter().map(|answer| answer.unwrap_or_else(failure)).collect()
    }

    pub(crate) async fn ask(&self, request: Request) -> Answer {
        self.ask_all(vec![request]).await.pop().unwrap_or_else(|| Err(lost()))
    }
}

pub(crate) fn lost() -> BrokerError {
    BrokerError::unknown("the connection to NATS was lost")
}

pub(crate) fn silent() -> BrokerError {
    BrokerError::unknown("NATS gave no answer in time")
}

fn unsent(error: PublishError) -> BrokerError {
    match error.kind() {
        PublishErrorKind::Send => lost(),
        _ => BrokerError::refused(format_args!("NATS cannot take the message: {error}")),
    }
}
