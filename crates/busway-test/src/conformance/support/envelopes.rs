//! Numbered envelopes and outcomes, for the scenarios that use no bus.

use std::fmt::Debug;
use std::time::Duration;

use busway::envelope::{Envelope, Headers, header};
use busway::transport::{Delivery, Destination, Due, Outcome, Outgoing, Receipt, Successor};

/// The body is spelt as PostgreSQL's `jsonb` spells it, so that every broker can return it as is.
pub(crate) fn numbered(number: u32) -> Envelope {
    let id = format!("00000000-0000-7000-8000-{number:012}");
    Envelope {
        headers: Headers::from_iter([(header::TYPE, "test.numbered"), (header::ID, &id)]),
        body: format!(r#"{{"n": {number}}}"#).into(),
    }
}

/// The number of each delivery, with `u32::MAX` for one that was not [`numbered`].
pub(crate) fn numbers(deliveries: &[Delivery]) -> Vec<u32> {
    let number = |delivery: &Delivery| delivery.envelope.id()?.rsplit('-').next()?.parse().ok();
    deliveries.iter().map(|delivery| number(delivery).unwrap_or(u32::MAX)).collect()
}

pub(crate) fn receipts(deliveries: &[Delivery]) -> Vec<Receipt> {
    deliveries.iter().map(|delivery| delivery.receipt.clone()).collect()
}

pub(crate) fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

#[track_caller]
pub(crate) fn one<T: Debug>(mut items: Vec<T>) -> T {
    assert_eq!(items.len(), 1, "there should be exactly one: {items:?}");
    items.remove(0)
}

/// Unlike an envelope's own `Debug`, this shows the headers that differ.
#[track_caller]
pub(crate) fn assert_same(found: &Envelope, expected: &Envelope) {
    assert_eq!(found.headers, expected.headers);
    assert!(found.body == expected.body, "the body of {expected:?} came as that of {found:?}");
}

pub(crate) fn with_headers(mut envelope: Envelope, headers: &[(&str, &str)]) -> Envelope {
    envelope.headers.merge(&stamp(headers));
    envelope
}

pub(crate) fn event(message_type: &str, number: u32) -> Outgoing {
    let envelope = with_headers(numbered(number), &[(header::TYPE, message_type)]);
    Outgoing::new(Destination::Subscribers, Due::Now, envelope)
}

pub(crate) fn retry(after: Duration, headers: &[(&str, &str)]) -> Successor {
    Successor::Retry { after, stamp: stamp(headers) }
}

pub(crate) fn dead(headers: &[(&str, &str)]) -> Successor {
    Successor::Dead { stamp: stamp(headers) }
}

pub(crate) fn replace(delivery: &Delivery, successors: impl Into<Vec<Successor>>) -> Outcome {
    let original = Box::new(delivery.envelope.clone());
    Outcome::Replace { original, successors: successors.into() }
}

fn stamp(headers: &[(&str, &str)]) -> Headers {
    headers.iter().copied().collect()
}
