//! The broker cannot copy a message that is inside a pack, or that an ordered endpoint has moved to
//! the store. Its retries and dead letters are therefore sent to the queue as new messages.

use super::{Gateway, Parcel};
use crate::envelope::{Envelope, header};
use crate::transport::{BrokerError, Destination, Due, Outgoing, Successor};

/// A successor as a message of its own. A dead one is dead-lettered as soon as it arrives.
pub(crate) fn stand_in(queue: &str, original: &Envelope, successor: &Successor) -> Outgoing {
    let mut envelope = original.clone();
    let due = match successor {
        Successor::Retry { after, stamp } => {
            envelope.headers.merge(stamp);
            if after.is_zero() { Due::Now } else { Due::After(*after) }
        }
        Successor::Dead { stamp } => {
            envelope.headers.merge(stamp);
            envelope.headers.set(header::DOOMED, true);
            Due::Now
        }
    };
    Outgoing::new(Destination::Queue(queue.into()), due, envelope)
}

pub(crate) async fn send_singly(
    gateway: &Gateway,
    messages: Vec<Outgoing>,
) -> Result<(), BrokerError> {
    let parcels: Vec<_> = messages.into_iter().map(Parcel::Direct).collect();
    gateway.dispatch_all(parcels).await.map_err(|undelivered| undelivered.cause)
}
