use std::collections::HashMap;
use std::time::SystemTime;

use tokio::time::Instant;

use crate::store::{Answer, Page, Record, RecordChange, RecordKey, Scan, Scanned, Write};

/// The fewest records at which expired ones are swept away.
const FIRST_SWEEP: usize = 1024;

#[derive(Default)]
pub(super) struct Records {
    kept: HashMap<RecordKey, Kept>,
    sweep_at: usize,
}

#[derive(Clone)]
pub(super) struct Kept {
    record: Record,
    until: Option<Instant>,
    written: SystemTime,
}

impl Kept {
    pub(super) fn new(write: &Write, written: SystemTime) -> Self {
        let until = write.life.and_then(|life| Instant::now().checked_add(life));
        Self { record: write.record.clone(), until, written }
    }

    pub(super) fn live(&self) -> Option<&Record> {
        self.until.is_none_or(|until| Instant::now() < until).then_some(&self.record)
    }
}

impl Records {
    pub(super) fn get(&self, key: &RecordKey) -> Option<&Kept> {
        self.kept.get(key)
    }

    pub(super) fn insert(&mut self, key: RecordKey, kept: Kept) {
        self.kept.insert(key, kept);
        if self.kept.len() > self.sweep_at.max(FIRST_SWEEP) {
            self.kept.retain(|_, kept| kept.live().is_some());
            self.sweep_at = self.kept.len() * 2;
        }
    }

    pub(super) fn scan(&self, scan: &Scan<'_>) -> Page {
        let found = self.kept.iter().filter_map(|(key, kept)| {
            let (RecordKey::Named(key), record) = (key, kept.live()?) else { return None };
            let is_wanted = key.kind == scan.kind
                && scan.scope.is_none_or(|scope| scope == key.scope)
                && scan.after.as_ref().is_none_or(|after| key.name > *after)
                && !(scan.stalest && record.value.is_empty());
            is_wanted.then(|| (scan.stalest.then_some(kept.written), key, record, kept.written))
        });
        let mut found = Vec::from_iter(found);
        found.sort_unstable_by_key(|&(age, key, ..)| (age, key));
        let has_more = found.len() > scan.max && !scan.stalest;
        let records = found.into_iter().take(scan.max).map(|(_, key, record, written)| {
            Scanned::new(key.scope.clone(), key.name.clone(), record.clone(), Some(written))
        });
        let records = Vec::from_iter(records);
        let next = records.last().filter(|_| has_more).map(|last| last.name.clone());
        Page::new(records, next)
    }
}

/// The write that a change makes to a key that holds `current`, or else the change's answer.
pub(super) fn decide<'a>(
    change: &'a RecordChange,
    current: Option<&Kept>,
) -> Result<&'a Write, Answer> {
    let current = current.and_then(Kept::live);
    let write = change.write.as_ref().filter(|write| write.may_replace(current));
    write.ok_or_else(|| current.cloned().into())
}
