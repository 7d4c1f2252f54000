//! Tells whether anything still relays a bus's messages. All the processes of a bus keep one claim
//! alive in the store, under one owner.

use std::time::Duration;

use uuid::Uuid;

use crate::backend::fingerprint;
use crate::gateway::{Claim, StoreHandle};
use crate::store::{BrokerError, RecordChange};

const RENEWAL: Duration = Duration::from_secs(10);

pub(crate) async fn stay_present(store: &StoreHandle) {
    let key = presence_of(store.bus());
    loop {
        // The error can be ignored, because the relay reports a store that is down.
        let _ = Claim::new(store, key, key).take_until_it_lapses(renewal(store) * 3).await;
        tokio::time::sleep(renewal(store)).await;
    }
}

pub(super) async fn is_present(store: &StoreHandle, bus: &str) -> Result<bool, BrokerError> {
    Ok(store.change(RecordChange::read(presence_of(bus))).await?.found().is_some())
}

pub(super) fn renewal(store: &StoreHandle) -> Duration {
    store.capabilities().poll.max(RENEWAL)
}

fn presence_of(bus: &str) -> Uuid {
    fingerprint(&["busway", "presence", bus])
}
