use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::Duration;

use busway::observer::{Ending, Report};
use busway::transport::{Accepted, Destination, Outgoing, Transport};
use busway::{Bus, BusBuilder, Clock, MemoryTransport, async_trait};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Flow;
use super::step::{Event, Step, Verdict};
use crate::tap::{Answer, Tap};

/// Where a command goes if no endpoint is known for it.
const ELSEWHERE: &str = "elsewhere";

/// The most steps in one wait. Handlers that send in a circle would never let the clock move.
const MAX_STEPS: usize = 200_000;

/// The broker of one test, and the record of what its buses do.
#[derive(Clone)]
pub(crate) struct Recorder(Arc<Shared>);

struct Shared {
    transport: MemoryTransport,
    began: Instant,
    record: Mutex<Record>,
    stepped: Notify,
}

#[derive(Default)]
struct Record {
    steps: Vec<Arc<Step>>,
    /// By endpoint.
    queues: BTreeMap<String, Queue>,
    held_until: Duration,
}

#[derive(Default)]
struct Queue {
    /// The ids that have had an attempt. One that is sent here again is a retry leaving its pack.
    attempted: BTreeSet<String>,
    /// When each message that the application delayed falls due.
    due: Vec<Duration>,
}

impl Recorder {
    pub(crate) fn new(clock: Clock) -> Self {
        let (transport, began) = (MemoryTransport::with_clock(clock), Instant::now());
        let (record, stepped) = Default::default();
        Self(Arc::new(Shared { transport, began, record, stepped }))
    }

    pub(crate) fn transport(&self) -> Arc<dyn Transport> {
        Arc::new(self.0.transport.clone())
    }

    /// A bus whose attempts are recorded.
    pub(crate) fn bus(&self, transport: Arc<dyn Transport>) -> BusBuilder {
        let recorder = self.clone();
        let observer = move |report: Report<'_>| recorder.attempted(report);
        Bus::builder(transport).fallback_route(ELSEWHERE).observer(observer)
    }

    pub(crate) fn flow(&self) -> Flow {
        Flow { steps: self.0.record.lock().steps.clone(), taken_at: self.elapsed() }
    }

    pub(crate) fn sent(&self, outgoing: &Outgoing) {
        let delay = outgoing.due.delay(self.0.transport.capabilities().clock.now());
        let to = match &outgoing.destination {
            Destination::Queue(endpoint) | Destination::Inbox(endpoint) => {
                Some(endpoint.to_string())
            }
            Destination::Subscribers => None,
        };
        if let Some(endpoint) = to.clone().filter(|_| !delay.is_zero()) {
            let mut record = self.0.record.lock();
            let queue = record.queues.entry(endpoint).or_default();
            if !queue.attempted.contains(outgoing.envelope.id().unwrap_or_default()) {
                queue.due.push(self.elapsed() + delay);
            }
        }
        for envelope in outgoing.envelope.unpack().unwrap_or(vec![outgoing.envelope.clone()]) {
            self.push(Event::Sent { envelope, to: to.clone(), delay });
        }
    }

    pub(crate) fn remark(&self, text: impl Display) {
        self.push(Event::Remark(text.to_string()));
    }

    /// Keeps the test from counting as idle for a time, since a message may be where no queue's
    /// depth shows it.
    pub(crate) fn hold(&self, time: Duration) {
        let held_until = &mut self.0.record.lock().held_until;
        *held_until = (self.elapsed() + time).max(*held_until);
    }

    pub(super) fn held_for(&self) -> Duration {
        self.0.record.lock().held_until.saturating_sub(self.elapsed())
    }

    /// How many of an endpoint's delayed messages are the application's own, and not retries.
    pub(super) fn sent_for_later(&self, endpoint: &str) -> u64 {
        let (record, now) = (self.0.record.lock(), self.elapsed());
        let due = record.queues.get(endpoint).map_or(&[][..], |queue| &queue.due);
        due.iter().filter(|due| **due > now).count() as u64
    }

    pub(super) async fn next_step(&self) {
        self.0.stepped.notified().await;
    }

    /// Awaits `wait`, unless the steps never end.
    pub(super) async fn bounded(&self, wait: impl Future<Output = ()>) {
        let steps = || self.0.record.lock().steps.len();
        let limit = steps() + MAX_STEPS;
        let too_many = async {
            while steps() < limit {
                self.next_step().await;
            }
        };
        tokio::select! {
            biased;
            () = wait => {}
            () = too_many => panic!("no rest after {MAX_STEPS} steps: do handlers send in a circle?"),
        }
    }

    fn attempted(&self, Report { endpoint, handler, envelope, ending, .. }: Report<'_>) {
        let verdict = match ending {
            Ending::Handled => Verdict::Handled,
            Ending::Skipped => Verdict::Skipped,
            Ending::Duplicate => Verdict::Duplicate,
            Ending::Postponed { error } => Verdict::Postponed { error: error.to_owned() },
            Ending::Retried { error, after } => Verdict::Retried { error: error.to_owned(), after },
            Ending::Dead { reason, error } => Verdict::Dead { reason, error: error.to_owned() },
            other => return self.remark(format_args!("{endpoint}: {other:?}")),
        };
        let (endpoint, id) = (endpoint.to_owned(), envelope.id().unwrap_or_default().to_owned());
        self.0.record.lock().queues.entry(endpoint.clone()).or_default().attempted.insert(id);
        let handler = handler.filter(|name| *name != "default").map(str::to_owned);
        self.push(Event::Attempted { envelope: envelope.clone(), endpoint, handler, verdict });
    }

    fn push(&self, event: Event) {
        self.0.record.lock().steps.push(Arc::new(Step { at: self.elapsed(), event }));
        self.0.stepped.notify_waiters();
    }

    fn elapsed(&self) -> Duration {
        self.0.began.elapsed()
    }
}

#[async_trait]
impl Tap for Recorder {
    async fn send(&self, inner: &dyn Transport, batch: &[Outgoing]) -> Vec<Answer<Accepted>> {
        batch.iter().for_each(|outgoing| self.sent(outgoing));
        inner.send(batch, None).await
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").finish_non_exhaustive()
    }
}
