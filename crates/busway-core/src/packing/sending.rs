//! Packs a batch's small messages that have the same type and destination.

use std::collections::HashMap;

use crate::envelope::header;
use crate::gateway::{Combined, Combiner};
use crate::packing;
use crate::transport::{Due, Outgoing};

pub(crate) const PACKING: Combiner = Combiner { batch_factor: 8, combine };

fn combine(batch: &[Outgoing]) -> Combined {
    let groups = group(batch);
    (groups.iter().map(|group| entry(batch, group)).collect(), groups)
}

/// The positions of the messages that share each entry.
fn group(batch: &[Outgoing]) -> Vec<Vec<usize>> {
    let (mut groups, mut open): (Vec<Vec<usize>>, HashMap<_, (usize, usize)>) = Default::default();
    for (position, outgoing) in batch.iter().enumerate() {
        let Outgoing { destination, due, envelope, .. } = outgoing;
        // Packing a message with a partition key could move it ahead of one of another type. A
        // crash suspect or a dead letter must stay alone too.
        let fits_a_pack = *due == Due::Now
            && envelope.size() <= packing::MAX_MESSAGE_BYTES
            && [header::PARTITION_KEY, header::CRASHES, header::DOOMED]
                .iter()
                .all(|name| envelope.headers.get(name).is_none());
        if !fits_a_pack {
            groups.push(vec![position]);
            continue;
        }
        let kind = (
            destination,
            envelope.message_type(),
            envelope.continues_work(),
            outgoing.is_relayed(),
        );
        let (index, bytes) = open.entry(kind).or_insert((usize::MAX, 0));
        *bytes += envelope.size();
        match groups.get_mut(*index) {
            Some(group) if group.len() < packing::MAX_MESSAGES && *bytes <= packing::MAX_BYTES => {
                group.push(position)
            }
            _ => {
                (*index, *bytes) = (groups.len(), envelope.size());
                groups.push(vec![position]);
            }
        }
    }
    groups
}

fn entry(batch: &[Outgoing], group: &[usize]) -> Outgoing {
    let first = &batch[group[0]];
    if group.len() == 1 {
        return first.clone();
    }
    let mut envelope = packing::pack(group.iter().map(|&position| &batch[position].envelope));
    // A full broker tells by this header that handlers sent the pack, and still takes it.
    if let Some(cause) = first.envelope.headers.get(header::CAUSATION_ID) {
        envelope.headers.push(header::CAUSATION_ID, cause);
    }
    let mut pack = first.clone();
    pack.envelope = envelope;
    pack
}
