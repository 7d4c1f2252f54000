//! Finds the conversations that have an id or a key.

use std::collections::BTreeSet;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::index::{has_any, mark};
use super::{BATCH, Entry, INDEX, Trace, scope_of};
use crate::gateway::StoreHandle;
use crate::store::{BrokerError, Scanned};

const MOST_CONVERSATIONS: usize = 50;
const MOST_ENTRIES: usize = 10_000;
const VOLUMES_AT_ONCE: usize = 8;

pub(crate) async fn search(store: &StoreHandle, term: &str) -> Result<Trace, BrokerError> {
    let mut indexes = store.scan_all(INDEX, store.bus()).await?;
    // A volume's name starts with its time.
    indexes.sort_unstable_by(|a, b| b.name.cmp(&a.name));
    let has_term = |entry: &Entry<'_>| entry.terms().any(|it| it == term);
    let matches = read(store, &indexes, &BTreeSet::from([term]), has_term).await?;

    let mut conversations = BTreeSet::new();
    let mut has_more = false;
    for conversation in matches.entries.iter().rev().map(Entry::conversation) {
        if conversations.len() < MOST_CONVERSATIONS {
            conversations.insert(conversation);
        }
        has_more |= !conversations.contains(conversation);
    }
    if conversations.iter().all(|it| *it == term) {
        return Ok(matches);
    }
    let belongs = |entry: &Entry<'_>| conversations.contains(entry.conversation());
    let mut trace = read(store, &indexes, &conversations, belongs).await?;
    trace.is_cut |= has_more || matches.is_cut;
    Ok(trace)
}

/// The wanted entries of the volumes that may hold one of these terms.
async fn read(
    store: &StoreHandle,
    indexes: &[Scanned],
    terms: &BTreeSet<&str>,
    is_wanted: impl Fn(&Entry<'_>) -> bool,
) -> Result<Trace, BrokerError> {
    let marks = Vec::from_iter(BTreeSet::from_iter(terms.iter().map(|term| mark(term))));
    let matching = indexes.iter().filter(|index| has_any(&index.record.value, &marks));
    let scopes = Vec::from_iter(matching.map(|index| scope_of(store.bus(), &index.name)));
    let read = |scope: String| async move { store.scan_all(BATCH, &scope).await };
    let mut volumes = stream::iter(scopes).map(read).buffered(VOLUMES_AT_ONCE);

    let mut trace = Trace::default();
    while let Some(mut batches) = volumes.try_next().await? {
        if trace.entries.len() >= MOST_ENTRIES {
            trace.is_cut = true;
            break;
        }
        batches.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        for batch in batches {
            let mut lines = batch.record.value.lines();
            let process = lines.next().unwrap_or_default();
            let entries = lines.filter_map(|line| serde_json::from_str(line).ok());
            let named = |entry| Entry { process: process.to_owned().into(), ..entry };
            trace.entries.extend(entries.filter(|entry| is_wanted(entry)).map(named));
        }
    }
    trace.entries.sort_by_key(|entry| entry.time);
    Ok(trace)
}
