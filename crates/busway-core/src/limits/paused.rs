//! The keys of an endpoint that an operator has paused, which one record lists.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::attempt::Context;
use crate::backend::fingerprint;
use crate::gateway::StoreHandle;
use crate::store::{BrokerError, Record, RecordChange, RecordKey};

/// A worker reads the list again before an attempt if its copy is older than this.
pub(super) const TRUSTED_FOR: Duration = Duration::from_secs(1);

pub(super) type Keys = BTreeSet<String>;
type Read = Result<Arc<Keys>, BrokerError>;

#[derive(Default)]
pub(super) struct PausedKeys {
    known: Mutex<Option<(Instant, Read)>>,
    reading: tokio::sync::Mutex<()>,
}

impl PausedKeys {
    pub(super) fn is_known_to_be_empty(&self) -> bool {
        self.fresh().is_some_and(|keys| keys.is_ok_and(|keys| keys.is_empty()))
    }

    pub(super) async fn current(&self, ctx: &Context) -> Read {
        if let Some(keys) = self.fresh() {
            return keys;
        }
        let _one_at_a_time = self.reading.lock().await;
        if let Some(keys) = self.fresh() {
            return keys;
        }
        let keys =
            read(ctx.store().map_err(BrokerError::refused)?, ctx.endpoint()).await.map(Arc::new);
        self.known.lock().insert((Instant::now(), keys)).1.clone()
    }

    fn fresh(&self) -> Option<Read> {
        self.known
            .lock()
            .as_ref()
            .filter(|(read, _)| read.elapsed() < TRUSTED_FOR)
            .map(|it| it.1.clone())
    }
}

pub(super) async fn read(store: &StoreHandle, endpoint: &str) -> Result<Keys, BrokerError> {
    Ok(keys_in(
        store.change(RecordChange::read(record_of(store, endpoint))).await?.found().as_ref(),
    ))
}

pub(super) async fn set(
    store: &StoreHandle,
    endpoint: &str,
    key: &str,
    paused: bool,
) -> Result<(), BrokerError> {
    let change = |record: Option<&Record>| {
        let mut keys = keys_in(record);
        if paused {
            keys.insert(key.to_owned())
        } else {
            keys.remove(key)
        };
        // Two operators who both find no record must not write the same version.
        let value = serde_json::json!(keys).to_string();
        Record::new(fingerprint(&[&value]).as_u128(), value)
    };
    store.update(&record_of(store, endpoint), change).await.map(drop)
}

fn keys_in(record: Option<&Record>) -> Keys {
    record.and_then(|record| serde_json::from_str(&record.value).ok()).unwrap_or_default()
}

fn record_of(store: &StoreHandle, endpoint: &str) -> RecordKey {
    RecordKey::named("paused-keys", store.bus(), endpoint)
}
