//! Finding the queues of a batch's envelopes, and what became of each.

use std::collections::HashMap;
use std::sync::Arc;

use busway_core::envelope::header;
use busway_core::transport::{Accepted, BrokerError, BrokerErrorKind, Destination, Outgoing};

use super::plan::{self, Placement, WhenFull};
use super::registry::Registry;
use crate::server::{Server, is_full};

type Sent = Result<Accepted, BrokerError>;

pub(super) async fn send(server: &Arc<Server>, batch: &[Outgoing]) -> Vec<Sent> {
    let events = batch.iter().filter(|outgoing| outgoing.destination == Destination::Subscribers);
    let subscribers = Registry(server).subscribers(events.map(event_name).collect()).await;

    let mut results = vec![Ok(Accepted::NoSubscriber); batch.len()];
    let (mut copies, mut failed) = (Vec::with_capacity(batch.len()), FailedKeys::default());
    for (place, outgoing) in batch.iter().enumerate() {
        let copy = |queue| Placement { queue, place, outgoing };
        match &outgoing.destination {
            Destination::Queue(name) | Destination::Inbox(name) => copies.push(copy(name)),
            Destination::Subscribers => match &subscribers[event_name(outgoing)] {
                Ok(_) if failed.ahead_of(outgoing).is_some() => {}
                Ok(names) => copies.extend(names.iter().map(String::as_str).map(copy)),
                // Even if the look-up is in doubt, the event itself has not been sent.
                Err(error) => {
                    results[place] = Err(BrokerError::unavailable(error));
                    failed.note(outgoing, error);
                }
            },
        }
    }

    for (Placement { place, .. }, stored) in copies.iter().zip(store(server, &copies).await) {
        results[*place] = match (&results[*place], &stored) {
            (Ok(_), Ok(())) => Ok(Accepted::Stored),
            (Ok(Accepted::NoSubscriber), Err(error)) => Err(error.clone()),
            (Err(earlier), Err(error)) if earlier.kind() == error.kind() => continue,
            (Err(error), _) | (_, Err(error)) => Err(BrokerError::unknown(error)),
        };
    }
    fail_followers(batch, &mut results);
    results
}

/// A full server refuses new work, and takes what a worker must store before it can finish.
async fn store(server: &Arc<Server>, copies: &[Placement<'_>]) -> Vec<Result<(), BrokerError>> {
    let mut results = plan::store(server, copies, WhenFull::Refuse).await;
    let needed =
        results.iter_mut().zip(copies).filter(move |(result, Placement { outgoing, .. })| {
            result.as_ref().is_err_and(is_full)
                && (outgoing.envelope.continues_work() || outgoing.is_relayed())
        });
    let (refused, needed): (Vec<_>, Vec<Placement<'_>>) =
        needed.map(|(result, copy)| (result, *copy)).unzip();
    for (result, again) in
        refused.into_iter().zip(plan::store(server, &needed, WhenFull::Store).await)
    {
        *result = again;
    }
    results
}

/// Fails each message that follows a failed one of its key, as events for other queues can.
fn fail_followers(batch: &[Outgoing], results: &mut [Sent]) {
    let mut failed = FailedKeys::default();
    for (outgoing, sent) in batch.iter().zip(results) {
        *sent = match (failed.ahead_of(outgoing), &*sent) {
            (None, Ok(_)) => continue,
            (None, Err(error)) => {
                failed.note(outgoing, error);
                continue;
            }
            (Some(_), Err(own)) if own.kind() == BrokerErrorKind::Unknown => continue,
            (Some(error), Ok(Accepted::Stored)) => Err(BrokerError::unknown(error)),
            (Some(error), _) => Err(error.clone()),
        };
    }
}

/// The first error of each destination and partition key.
///
/// New work and a worker's sends never come from one caller, so they have no order to keep. They
/// are told apart here, or a new send that a full server refused would keep a worker from finishing.
#[derive(Default)]
struct FailedKeys<'a>(HashMap<Key<'a>, BrokerError>);

type Key<'a> = (&'a Destination, &'a str, bool);

impl<'a> FailedKeys<'a> {
    fn note(&mut self, outgoing: &'a Outgoing, error: &BrokerError) {
        if let Some(key) = key(outgoing) {
            self.0.entry(key).or_insert_with(|| error.clone());
        }
    }

    fn ahead_of(&self, outgoing: &'a Outgoing) -> Option<&BrokerError> {
        if self.0.is_empty() { None } else { self.0.get(&key(outgoing)?) }
    }
}

fn key(outgoing: &Outgoing) -> Option<Key<'_>> {
    let key = outgoing.envelope.headers.get(header::PARTITION_KEY)?;
    Some((&outgoing.destination, key, outgoing.envelope.continues_work()))
}

fn event_name(outgoing: &Outgoing) -> &str {
    outgoing.envelope.message_type().unwrap_or_default()
}
