//! Receivers that the core puts between a broker and the consumer loop: one takes packs apart, and
//! one serves an ordered endpoint from the store.
//!
//! Their messages are not entries of the broker's queue, so the broker cannot copy them in place.
//! Their successors are sent to the queue instead.

mod allowance;
mod ingest;
mod ordered;
mod unpacking;

use crate::envelope::{Envelope, header};
use crate::gateway::{Gateway, Parcel};
use crate::transport::{BrokerError, Destination, Due, Outgoing, Successor};

pub(crate) use ingest::Ingester;
pub(crate) use ordered::Ordered;
pub(crate) use unpacking::Unpacking;

/// A successor as a message of its own. A dead one is dead-lettered as soon as it arrives.
fn stand_in(queue: &str, original: &Envelope, successor: &Successor) -> Outgoing {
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
    Outgoing { destination: Destination::Queue(queue.into()), due, envelope }
}

async fn send_singly(gateway: &Gateway, messages: Vec<Outgoing>) -> Result<(), BrokerError> {
    let parcels: Vec<_> = messages.into_iter().map(Parcel::Direct).collect();
    gateway.dispatch_all(parcels).await.map_err(|undelivered| undelivered.cause)
}
