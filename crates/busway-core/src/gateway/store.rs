use std::fmt;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use super::coalesce::{Batched, Coalescer};
use super::response::Response;
use super::{Stage, Witness};
use crate::backend::deadline::{self, within};
use crate::store::{
    Answer, BrokerError, BrokerErrorKind, Capabilities, Changes, Connection, Depth, List, Receiver,
    ReceiverOptions, Record, RecordChange, RecordKey, Scan, Scanned, Setup, Store, TimedChange,
};

const BATCH: usize = 512;
const BATCHES_IN_FLIGHT: usize = 2;
const LONGEST_NAME: usize = 255;

/// A bus's store, for a layer or a handler that keeps state which all workers share.
///
/// Concurrent changes share round trips, and are tried again through a short outage. They take
/// effect at once, whatever becomes of the attempt that made them.
///
/// ```
/// # use busway::prelude::*;
/// use busway::store::{Answer, Record, RecordChange, RecordKey};
///
/// /// Counts a delivery, and gives the count across all workers.
/// async fn count(ctx: &Context) -> Result<u128, BoxError> {
///     let (store, key) = (ctx.store()?, RecordKey::named("deliveries", "", ctx.endpoint()));
///     let mut seen = 0;
///     loop {
///         let next = RecordChange::write(key.clone(), Record::new(seen + 1, "")).expecting(seen);
///         match store.change(next).await? {
///             Answer::Made => return Ok(seen + 1),
///             other => seen = other.found().map_or(0, |record| record.version),
///         }
///     }
/// }
/// ```
pub struct StoreHandle {
    store: Arc<dyn Store>,
    bus: String,
    setup: Setup,
    capabilities: Capabilities,
    records: Coalescer<Records>,
    waiting: Coalescer<WaitingList>,
}

impl StoreHandle {
    /// Reads or writes one record. The change is made even if the future is dropped.
    pub fn change(
        &self,
        change: RecordChange,
    ) -> impl Future<Output = Result<Answer, BrokerError>> + use<> {
        self.submit(change)
    }

    /// The name under which the store keeps this bus's messages apart from those of other buses.
    pub fn bus(&self) -> &str {
        &self.bus
    }

    /// What the store can do.
    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// The store itself, for its lists and scans. Calls on it have no deadline and no second try.
    pub fn backend(&self) -> &dyn Store {
        &*self.store
    }
}

impl StoreHandle {
    pub(super) async fn open(
        store: Arc<dyn Store>,
        bus: String,
        setup: Setup,
        witness: Option<Witness>,
    ) -> Result<Self, BrokerError> {
        let capabilities = within(deadline::SETUP, store.prepare(setup)).await?;
        let prepared = || Prepared { store: Arc::clone(&store), setup };
        Ok(Self {
            records: Coalescer::new(Records(prepared()), BATCH, BATCHES_IN_FLIGHT),
            waiting: Coalescer::new(
                WaitingList(prepared(), bus.clone(), witness),
                BATCH,
                BATCHES_IN_FLIGHT,
            ),
            store,
            bus,
            setup,
            capabilities,
        })
    }

    pub(super) fn submit(&self, change: RecordChange) -> Response<Answer> {
        match check(&change) {
            Ok(()) => self.records.submit(change),
            Err(problem) => Response::ready(Err(BrokerError::refused(problem))),
        }
    }

    /// Every record of one kind that belongs to `scope`.
    pub(crate) async fn scan_all(
        &self,
        kind: &'static str,
        scope: &str,
    ) -> Result<Vec<Scanned>, BrokerError> {
        let (mut scan, mut records) = (Scan::of(kind, scope, 1000), Vec::new());
        loop {
            let page = within(deadline::CALL, self.store.scan(&scan)).await?;
            records.extend(page.records);
            scan.after = page.next;
            if scan.after.is_none() {
                return Ok(records);
            }
        }
    }

    /// Replaces a record with what `next` makes of it, and tries again if another process came first.
    pub(crate) async fn update(
        &self,
        key: &RecordKey,
        next: impl Fn(Option<&Record>) -> Record,
    ) -> Result<Record, BrokerError> {
        let mut found = self.change(RecordChange::read(key.clone())).await?.found();
        loop {
            let record = next(found.as_ref());
            if found.as_ref() == Some(&record) {
                return Ok(record);
            }
            let expected = found.as_ref().unwrap_or(&record).version;
            let write = RecordChange::write(key.clone(), record.clone()).expecting(expected);
            match self.change(write).await? {
                Answer::Made => return Ok(record),
                other => found = other.found(),
            }
        }
    }

    /// The list in which this bus's messages wait to be relayed to the broker.
    pub(crate) fn waiting_list(&self) -> List {
        List::Timed(self.bus.clone())
    }

    /// The name of the grouped list that holds an endpoint's or the outbox's messages by key.
    pub(crate) fn lines_of(&self, name: &str) -> String {
        format!("{}/{name}", self.bus)
    }

    pub(crate) fn change_waiting(&self, change: TimedChange) -> Response<Answer> {
        self.waiting.submit(change)
    }

    pub(super) async fn apply(&self, changes: Changes<'_>) -> Answers {
        self.records.target().0.apply(changes).await
    }

    /// Makes a batch of changes in a round trip of its own, and fails if any of them does.
    pub(crate) async fn apply_all(
        &self,
        changes: Changes<'_>,
        transaction: Option<&mut Connection>,
    ) -> Result<Vec<Answer>, BrokerError> {
        self.store.apply(changes, transaction).await.into_iter().collect()
    }

    /// How many messages are in the grouped list of an endpoint, or of the outbox.
    pub(crate) async fn depth_of_lines(&self, name: &str) -> Result<Depth, BrokerError> {
        within(deadline::CALL, self.store.depth(&List::Grouped(self.lines_of(name)))).await
    }

    /// Opens the grouped list of an endpoint, or of the outbox.
    pub(crate) async fn open_lines(
        &self,
        name: &str,
        lease: Duration,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        let list = List::Grouped(self.lines_of(name));
        within(deadline::CALL, self.store.receiver(&list, ReceiverOptions::new(lease))).await
    }

    pub(crate) async fn prepare_again(&self) -> Result<(), BrokerError> {
        within(deadline::SETUP, self.store.prepare(self.setup)).await.map(drop)
    }
}

impl fmt::Debug for StoreHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.store.fmt(f)
    }
}

/// Refuses a change that a store cannot hold, before it can fail the rest of its batch.
fn check(RecordChange { key, write }: &RecordChange) -> Result<(), &'static str> {
    let value = write.as_ref().map_or("", |write| &write.record.value);
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    match key {
        RecordKey::Hash(_) if value.is_empty() => Ok(()),
        RecordKey::Hash(_) => Err("a record under a hash has no value: give it a name"),
        RecordKey::Named(key) if key.kind.is_empty() || !key.kind.bytes().all(is_plain) => {
            Err("a record's kind must be lowercase letters, digits and dashes")
        }
        RecordKey::Named(key) if key.name.len() > LONGEST_NAME || key.scope.len() > 1024 => {
            Err("a record's name is at most 255 bytes, and its scope at most 1,024")
        }
        RecordKey::Named(key)
            if [&key.scope, &key.name, value].iter().any(|it| it.contains('\0')) =>
        {
            Err("a record's scope, name and value cannot hold a NUL")
        }
        RecordKey::Named(_) => Ok(()),
    }
}

type Answers = Vec<Result<Answer, BrokerError>>;

struct Prepared {
    store: Arc<dyn Store>,
    setup: Setup,
}

impl Prepared {
    /// If the store's tables have gone, it also creates them again for the next try.
    async fn apply(&self, changes: Changes<'_>) -> Answers {
        let answers = self.store.apply(changes, None).await;
        let mut errors = answers.iter().filter_map(|answer| answer.as_ref().err());
        if errors.any(|error| error.kind() == BrokerErrorKind::Missing) {
            // If this fails, so will the next try of the batch, and that reports it.
            let _ = self.store.prepare(self.setup).await;
        }
        answers
    }
}

struct Records(Prepared);

impl Batched for Records {
    type Request = RecordChange;
    type Reply = Answer;

    async fn call(&self, batch: &[RecordChange]) -> Answers {
        self.0.apply(Changes::Records(batch)).await
    }

    fn size(change: &RecordChange) -> usize {
        change.write.as_ref().map_or(0, |write| write.record.value.len())
    }

    fn key(change: &RecordChange) -> Option<impl Hash + Eq> {
        Some(&change.key)
    }

    /// If a conditional write succeeded unseen, a retry would find the new version and report a
    /// conflict. A write that expects the version that it writes, as a claim does, is safe.
    fn repeatable(change: &RecordChange) -> bool {
        change.write.as_ref().is_none_or(|write| {
            write.life.is_some_and(|life| life.is_zero())
                || write.expected.is_none_or(|expected| expected == write.record.version)
        })
    }
}

struct WaitingList(Prepared, String, Option<Witness>);

impl Batched for WaitingList {
    type Request = TimedChange;
    type Reply = Answer;

    async fn call(&self, batch: &[TimedChange]) -> Answers {
        let answers = self.0.apply(Changes::Timed(&self.1, batch)).await;
        if let Some(witness) = &self.2 {
            let made = batch.iter().zip(&answers).filter(|it| matches!(it.1, Ok(Answer::Made)));
            let added = made.filter_map(|(change, _)| change.entry());
            added.for_each(|entry| witness.see_waiting(Stage::Scheduled, &entry.envelope));
        }
        answers
    }

    fn size(change: &TimedChange) -> usize {
        change.entry().map_or(0, |entry| entry.envelope.size())
    }

    fn key(change: &TimedChange) -> Option<impl Hash + Eq> {
        change.key()
    }

    /// If a cancel succeeded unseen, a retry would wrongly report that nothing was cancelled.
    fn repeatable(change: &TimedChange) -> bool {
        change.entry().is_some()
    }
}
