//! What one fetch has taken so far.

use busway_core::envelope::Envelope;
use busway_core::transport::{BrokerError, Delivery, FETCH_BYTES};
use redis::Value;

use super::Turn;
use crate::queue::entry::{self, EntryId};
use crate::server::{Reply, unexpected};

pub(super) struct Batch {
    pub(super) deliveries: Vec<Delivery>,
    max: usize,
    bytes: usize,
}

impl Batch {
    pub(super) fn new(max: usize) -> Self {
        Self { deliveries: Vec::new(), max, bytes: 0 }
    }

    /// An empty batch for up to `max` messages, which may take the bytes that this one has left.
    pub(super) fn sequel(&self, max: usize) -> Self {
        Self { bytes: self.bytes, ..Self::new(max) }
    }

    /// Its count of messages, and their bytes.
    pub(super) fn size(&self) -> (usize, usize) {
        (self.deliveries.len(), self.bytes)
    }

    /// How many more messages it takes. The last quarter of its bytes is not worth a round trip.
    pub(super) fn room(&self) -> usize {
        if self.bytes_left() > FETCH_BYTES / 4 {
            self.max.saturating_sub(self.deliveries.len())
        } else {
            0
        }
    }

    pub(super) fn bytes_left(&self) -> usize {
        FETCH_BYTES.saturating_sub(self.bytes)
    }

    pub(super) fn push(&mut self, delivery: Delivery) {
        self.bytes += delivery.envelope.size();
        self.deliveries.push(delivery);
    }

    /// Adds the entries in a reply to XREADGROUP.
    pub(super) fn add_read(&mut self, read: Reply, claim: u64) -> Result<(), BrokerError> {
        match read? {
            Value::Nil => Some(()),
            Value::BulkString(sealed) => {
                entry::read(sealed, |id, message| self.push(delivery(id, message, claim)))
            }
            _ => None,
        }
        .ok_or_else(unexpected)
    }
}

pub(super) fn delivery(
    id: EntryId,
    (envelope, is_whole): (Envelope, bool),
    claim: u64,
) -> Delivery {
    Delivery::new(envelope, Turn { claim, is_whole }.receipt(id), 0)
}
