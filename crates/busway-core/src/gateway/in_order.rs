//! Batches that travel side by side can pass each other, so messages that share a partition key go
//! one batch after another.

use std::collections::HashSet;

use futures_util::future::join_all;

use super::{Fate, Gateway, Parcel, Undelivered};
use crate::envelope::header;

pub(super) fn repeats_a_key(parcels: &[Parcel]) -> bool {
    let mut seen = HashSet::new();
    parcels.len() > 1
        && parcels.iter().any(|parcel| match parcel {
            Parcel::Direct(outgoing) => outgoing
                .envelope
                .headers
                .get(header::PARTITION_KEY)
                .is_some_and(|key| !seen.insert(key)),
            Parcel::Waiting(_) => false,
        })
}

impl Gateway {
    /// It stops at the first batch with a failure, so that nothing later is stored ahead of that.
    pub(super) async fn dispatch_in_order(&self, parcels: Vec<Parcel>) -> Result<(), Undelivered> {
        let (total, mut parcels) = (parcels.len(), parcels.into_iter());
        while parcels.len() > 0 {
            let first = total - parcels.len();
            let mut together = self.sends.together();
            let mut fates = Vec::new();
            while !together.is_full()
                && let Some(parcel) = parcels.next()
            {
                fates.push(match parcel {
                    Parcel::Direct(outgoing) => Fate::Sent(together.add(outgoing)),
                    waiting @ Parcel::Waiting(_) => self.dispatch(waiting),
                });
            }
            together.send_apart();
            let fates = (first..).zip(join_all(fates).await);
            let (failed, causes): (Vec<_>, Vec<_>) =
                fates.filter_map(|(at, fate)| Some((at, fate.err()?))).unzip();
            if let Some(cause) = causes.into_iter().next() {
                let positions = failed.into_iter().chain(total - parcels.len()..total).collect();
                return Err(Undelivered { positions, cause });
            }
        }
        Ok(())
    }
}
