//! Stores messages in streams. An event is copied to each subscriber's queue by its sender.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use busway_core::envelope::Envelope;
use busway_core::transport::{Accepted, BrokerError, BrokerErrorKind, Destination, Due, Outgoing};

use crate::connection::Request;
use crate::names::{self, SUBSCRIBERS};
use crate::registry::Snapshot;
use crate::server::Server;
use crate::{api, wire};

/// The messages that must all be stored for one thing to succeed, or why it cannot.
pub(crate) type Copies = Result<Vec<Request>, BrokerError>;

impl Server {
    pub(crate) async fn send(&self, batch: &[Outgoing]) -> Vec<Result<Accepted, BrokerError>> {
        let now = SystemTime::now();
        let is_due = |one: &Outgoing| one.due.delay(now).is_zero();
        let (mut groups, mut snapshot) = (Vec::with_capacity(batch.len()), None);
        for one in batch {
            let envelope = &one.envelope;
            groups.push(
                match (wire::check(envelope, self.max_payload()), one.destination.queue()) {
                    (Err(refusal), _) => Err(refusal),
                    (Ok(()), Some(queue)) => names::check(queue).map(|()| {
                        vec![self.copy(
                            queue,
                            if is_due(one) { Due::Now } else { one.due },
                            envelope,
                        )]
                    }),
                    (Ok(()), None) if !is_due(one) => {
                        Ok(vec![self.copy(SUBSCRIBERS, one.due, envelope)])
                    }
                    (Ok(()), None) => self.fan_out(envelope, &mut snapshot).await,
                },
            );
        }
        self.store(groups).await
    }

    /// A copy for `queue`, which waits in the delayed stream unless it is due now.
    pub(crate) fn copy(&self, queue: &str, due: Due, envelope: &Envelope) -> Request {
        let due = match due {
            Due::Now | Due::After(Duration::ZERO) => {
                return wire::encode(self.names.queue(queue), envelope);
            }
            Due::After(delay) => format!("+{}", delay.as_nanos()),
            Due::At(_) => due.delay(SystemTime::UNIX_EPOCH).as_nanos().to_string(),
        };
        let mut request = wire::encode(self.names.delayed(queue), envelope);
        request.headers.insert(wire::DUE, due);
        request
    }

    /// A copy of an event for each subscriber. The events of one batch share one `snapshot`.
    pub(crate) async fn fan_out(
        &self,
        event: &Envelope,
        snapshot: &mut Option<Result<Arc<Snapshot>, BrokerError>>,
    ) -> Copies {
        let snapshot = match snapshot {
            Some(snapshot) => snapshot,
            None => snapshot.insert(self.read_registry().await.map_err(unsent)),
        };
        let registry = &snapshot.as_ref().map_err(Clone::clone)?.registry;
        let subscribers = registry.subscribers(event.message_type().unwrap_or_default());
        Ok(subscribers.map(|queue| self.copy(queue, Due::Now, event)).collect())
    }

    /// Publishes all the groups in one pipeline, and answers for each group.
    pub(crate) async fn store(&self, groups: Vec<Copies>) -> Vec<Result<Accepted, BrokerError>> {
        let mut requests = Vec::with_capacity(groups.len());
        let mut add = |copies: Vec<Request>| {
            let start = requests.len();
            requests.extend(copies);
            start..requests.len()
        };
        let spans = Vec::from_iter(groups.into_iter().map(|group| group.map(&mut add)));
        let subjects = Vec::from_iter(requests.iter().map(|request| request.subject.clone()));
        let answers = self.connection.ask_all(requests).await.into_iter().zip(subjects);
        let stored = Vec::from_iter(answers.map(|(answer, subject)| match answer {
            // An acknowledgement starts with its stream and a refusal with its error, so the
            // usual answer need not be parsed.
            Ok(ack) if ack.payload.starts_with(br#"{"stream":"#) => Ok(()),
            answer => Ok(api::read(answer, &subject).map(drop)?),
        }));
        let outcome = |span: Result<Range<usize>, BrokerError>| match &stored[span?] {
            [] => Ok(Accepted::NoSubscriber),
            copies => copies.iter().cloned().collect::<Result<(), _>>().map(|()| Accepted::Stored),
        };
        spans.into_iter().map(outcome).collect()
    }

    /// Sends replies as plain NATS messages, which the server drops if nobody listens.
    pub(crate) async fn reply(&self, batch: &[Outgoing]) -> Vec<Result<Accepted, BrokerError>> {
        let session = match self.connection.session().await {
            Ok(session) => session,
            Err(error) => return vec![Err(error); batch.len()],
        };
        let mut results = Vec::with_capacity(batch.len());
        for Outgoing { destination, envelope, .. } in batch {
            let sent = match (wire::check(envelope, self.max_payload()), destination) {
                (Ok(()), Destination::Inbox(inbox)) if names::check(inbox).is_ok() => {
                    session.tell(wire::encode(self.names.inbox(inbox), envelope)).await
                }
                (checked, _) => checked,
            };
            results.push(sent.map(|()| Accepted::Stored));
        }
        results
    }
}

/// Whatever became of the question about its subscribers, the event itself was not sent.
fn unsent(error: BrokerError) -> BrokerError {
    match error.kind() {
        BrokerErrorKind::Unknown => BrokerError::unavailable(error),
        _ => error,
    }
}
