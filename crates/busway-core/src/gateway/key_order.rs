//! Concurrent batches can overtake each other, so messages that share a partition key are sent one
//! batch after another.

use std::collections::{HashMap, HashSet};

use futures_util::future::join_all;

use super::{Dispatched, Gateway, Parcel, Undelivered};
use crate::envelope::header;

pub(super) fn repeats_a_key(parcels: &[Parcel]) -> bool {
    let mut seen = HashSet::new();
    parcels.len() > 1 && parcels.iter().filter_map(key_of).any(|key| !seen.insert(key))
}

impl Gateway {
    /// Stops at the first batch with a failure, so that no later message overtakes a failed one.
    pub(super) async fn dispatch_in_order(&self, parcels: Vec<Parcel>) -> Result<(), Undelivered> {
        let rounds = self.rounds(&parcels);
        let mut parcels: Vec<_> = rounds.into_iter().zip(parcels.into_iter().enumerate()).collect();
        parcels.sort_by_key(|(round, _)| *round);
        let mut parcels = parcels.into_iter().peekable();
        while let Some(&(current, _)) = parcels.peek() {
            let (mut together, mut positions, mut fates) = (self.sends.together(), vec![], vec![]);
            while !together.is_full()
                && let Some((_, (position, parcel))) = parcels.next_if(|next| next.0 == current)
            {
                positions.push(position);
                fates.push(match parcel {
                    Parcel::Direct(outgoing) => {
                        Dispatched::Sent(together.add(outgoing.by_priority()))
                    }
                    for_the_store => self.dispatch(for_the_store),
                });
            }
            together.send_apart();
            let fates = positions.into_iter().zip(join_all(fates).await);
            let (mut positions, causes): (Vec<_>, Vec<_>) =
                fates.filter_map(|(at, fate)| Some((at, fate.err()?))).unzip();
            if let Some(cause) = causes.into_iter().next() {
                positions.extend(parcels.map(|(_, (position, _))| position));
                positions.sort_unstable();
                return Err(Undelivered { positions, cause });
            }
        }
        Ok(())
    }

    /// The round that each parcel goes in. A broker that may refuse one message of a batch and take
    /// the next gets only one of each key in a round.
    fn rounds(&self, parcels: &[Parcel]) -> Vec<usize> {
        let mut earlier = HashMap::new();
        let round = |parcel| match key_of(parcel).filter(|_| !self.capabilities.keeps_key_order) {
            Some(key) => *earlier.entry(key).and_modify(|count| *count += 1).or_insert(0),
            None => 0,
        };
        parcels.iter().map(round).collect()
    }
}

fn key_of(parcel: &Parcel) -> Option<&str> {
    match parcel {
        Parcel::Direct(outgoing) => outgoing.envelope.headers.get(header::PARTITION_KEY),
        Parcel::Waiting(_) | Parcel::Record(_) => None,
    }
}
