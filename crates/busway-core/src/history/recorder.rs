//! Gathers a process's entries, and writes them in batches.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::index::{Mark, mark};
use super::{BATCH, Entry, Happening, INDEX, scope_of};
use crate::clock::Clock;
use crate::envelope::{Envelope, Priority, header};
use crate::gateway::{Gateway, Stage, StoreHandle, Witness};
use crate::observer::{Ending, Report};
use crate::roster::PROCESS;
use crate::store::{Record, RecordChange, RecordKey};

/// The least time between writes, and so about what a crash loses.
const PAUSE: Duration = Duration::from_millis(100);
/// A volume is closed at this many entries or bytes, or at this age.
const VOLUME_ENTRIES: usize = 1024;
const VOLUME_BYTES: usize = 1 << 20;
const VOLUME_AGE: Duration = Duration::from_hours(1);
/// While the store is down or behind, entries beyond this many bytes are dropped.
const MOST_UNWRITTEN_BYTES: usize = 32 << 20;
const BODY_BYTES: usize = 16 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) retention: Duration,
    pub(crate) keeps_bodies: bool,
}

pub(crate) struct Recorder {
    settings: Settings,
    clock: Clock,
    unwritten: Mutex<Unwritten>,
    has_news: Notify,
    volume: tokio::sync::Mutex<Option<Volume>>,
}

#[derive(Default)]
struct Unwritten {
    batches: Vec<Batch>,
    bytes: usize,
    dropped: u64,
}

/// Entries as lines of JSON. No batch is larger than a volume.
#[derive(Default)]
struct Batch {
    lines: Vec<u8>,
    marks: Vec<Mark>,
    entries: usize,
}

struct Volume {
    id: Uuid,
    opened: Instant,
    marks: Vec<Mark>,
    entries: usize,
    bytes: usize,
}

/// Recording.
impl Recorder {
    pub(crate) fn new(settings: Settings, clock: Clock) -> Arc<Self> {
        let (unwritten, has_news, volume) = Default::default();
        Arc::new(Self { settings, clock, unwritten, has_news, volume })
    }

    pub(crate) fn witness(self: &Arc<Self>) -> Witness {
        let recorder = Arc::clone(self);
        Witness(Arc::new(move |stage, queue, message| recorder.record_send(stage, queue, message)))
    }

    fn record_send(&self, stage: Stage, queue: Option<&str>, message: &Envelope) {
        let event = match stage {
            Stage::Sent => Happening::Sent,
            Stage::Scheduled => Happening::Scheduled,
            Stage::InTransaction => Happening::SentInTransaction,
        };
        let body = &message.body[..message.body.len().min(BODY_BYTES)];
        self.record(&Entry {
            endpoint: queue.map(|queue| Priority::of_queue(queue).1.into()),
            body: self.settings.keeps_bodies.then(|| String::from_utf8_lossy(body)),
            ..self.entry(event, message)
        });
    }

    pub(crate) fn record_attempt(
        &self,
        Report { endpoint, handler, envelope, ending }: Report<'_>,
    ) {
        let (event, error) = match ending {
            Ending::Handled => (Happening::Handled, None),
            Ending::Skipped => (Happening::Skipped, None),
            Ending::Duplicate => (Happening::Duplicate, None),
            Ending::Postponed { error } => (Happening::Postponed, Some(error)),
            Ending::Retried { error, .. } => (Happening::Retried, Some(error)),
            Ending::Dead { error, .. } => (Happening::Dead, Some(error)),
        };
        self.record(&Entry {
            endpoint: Some(endpoint.into()),
            handler: handler.filter(|name| *name != "default").map(Into::into),
            attempt: Some(envelope.count(header::ATTEMPTS).saturating_add(1)),
            error: error.map(Into::into),
            ..self.entry(event, envelope)
        });
    }

    fn entry<'a>(&self, event: Happening, message: &'a Envelope) -> Entry<'a> {
        let get = |name| message.headers.get(name).map(Cow::from);
        Entry {
            time: self.clock.now(),
            event,
            // A batch names its process once.
            process: Cow::default(),
            id: get(header::ID).unwrap_or_default(),
            message_type: get(header::TYPE).unwrap_or_default(),
            endpoint: None,
            handler: None,
            attempt: None,
            error: None,
            correlation_id: get(header::CORRELATION_ID),
            causation_id: get(header::CAUSATION_ID),
            partition_key: get(header::PARTITION_KEY),
            idempotency_key: get(header::IDEMPOTENCY_KEY),
            body: None,
        }
    }

    fn record(&self, entry: &Entry<'_>) {
        let Unwritten { batches, bytes, dropped } = &mut *self.unwritten.lock();
        if *bytes >= MOST_UNWRITTEN_BYTES {
            return *dropped += 1;
        }
        if batches.is_empty() {
            self.has_news.notify_one();
        }
        let has_room =
            |it: &&mut Batch| it.entries < VOLUME_ENTRIES && it.lines.len() < VOLUME_BYTES;
        let batch = match batches.last_mut().filter(has_room) {
            Some(batch) => batch,
            None => batches.push_mut(Batch { lines: PROCESS.clone().into(), ..Batch::default() }),
        };
        let before = batch.lines.len();
        batch.lines.push(b'\n');
        serde_json::to_writer(&mut batch.lines, entry).expect("an entry has only text and numbers");
        batch.marks.extend(entry.terms().map(mark));
        batch.entries += 1;
        *bytes += batch.lines.len() - before;
    }
}

/// Writing.
impl Recorder {
    pub(crate) async fn write_until(&self, gateway: &Gateway, stop: &CancellationToken) {
        while stop.run_until_cancelled(self.has_news.notified()).await.is_some() {
            self.flush(gateway).await;
            stop.run_until_cancelled(tokio::time::sleep(PAUSE)).await;
        }
        self.flush(gateway).await;
    }

    /// Writes what has been recorded so far. What the store does not take is counted as dropped.
    pub(crate) async fn flush(&self, gateway: &Gateway) {
        let Some(store) = &gateway.store else { return };
        let mut volume = self.volume.lock().await;
        let Unwritten { batches, mut dropped, .. } = std::mem::take(&mut *self.unwritten.lock());
        let mut writes = Vec::new();
        for batch in batches {
            let entries = batch.entries as u64;
            let written =
                self.changes(store, &mut volume, batch).map(|it| store.change(it.volatile()));
            writes.push(async move {
                if join_all(written).await.iter().all(Result::is_ok) { 0 } else { entries }
            });
        }
        dropped += join_all(writes).await.into_iter().sum::<u64>();
        if dropped > 0 {
            tracing::warn!(dropped, "the store did not take some entries of the history");
            metrics::counter!("busway_history_dropped_total").increment(dropped);
        }
    }

    /// The writes of a batch and of its volume's index.
    fn changes(
        &self,
        store: &StoreHandle,
        volume: &mut Option<Volume>,
        batch: Batch,
    ) -> [RecordChange; 2] {
        let fits = |it: &Volume| {
            it.entries + batch.entries <= VOLUME_ENTRIES
                && it.bytes < VOLUME_BYTES
                && it.opened.elapsed() < VOLUME_AGE
        };
        let open = || Volume {
            id: self.clock.new_id(),
            opened: Instant::now(),
            marks: Vec::new(),
            entries: 0,
            bytes: 0,
        };
        let open = volume.take().filter(fits).unwrap_or_else(open);
        let volume = volume.insert(open);
        let (id, first) = (volume.id.to_string(), format!("{:04}", volume.entries));
        volume.entries += batch.entries;
        volume.bytes += batch.lines.len();
        volume.marks.extend(batch.marks);
        volume.marks.sort_unstable();
        volume.marks.dedup();

        let write = |key, text: &[u8]| {
            let record = Record::new(0, String::from_utf8_lossy(text));
            RecordChange::write(key, record).expiring_in(self.settings.retention)
        };
        [
            write(RecordKey::named(BATCH, scope_of(store.bus(), &id), first), &batch.lines),
            write(RecordKey::named(INDEX, store.bus(), id), volume.marks.as_flattened()),
        ]
    }
}
