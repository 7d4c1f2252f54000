//! Turns concurrent requests into batches, with no linger timer. A lone request goes at once, and
//! those that arrive while the couriers (the tasks that send batches) are busy go together.

use std::collections::{HashSet, VecDeque};
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep, timeout_at};

use super::response::{Caller, Response};
use crate::backend::deadline::{self, Backoff};
use crate::transport::{BrokerError, BrokerErrorKind};

/// A batch takes no further request once it holds this much.
const BATCH_BYTES: usize = 1 << 20;

/// A request that has waited this long for a courier fails unsent. If it were sent this close to
/// its deadline, it might time out, and the caller would not know whether it was carried out.
const LONGEST_WAIT: Duration = Duration::from_secs(8);

/// Something that answers requests in batches.
pub(crate) trait Batched: Send + Sync + 'static {
    /// Whether an unsent request is discarded when its caller stops waiting for the answer.
    const NEEDS_ITS_CALLER: bool = false;

    type Request: Send + Sync;
    type Reply: Send;

    /// Gives one result for each request, in order.
    fn call(
        &self,
        batch: &[Self::Request],
    ) -> impl Future<Output = Vec<Result<Self::Reply, BrokerError>>> + Send;

    fn size(_request: &Self::Request) -> usize {
        0
    }

    /// Requests with equal keys go in different batches.
    fn key(_request: &Self::Request) -> Option<impl Hash + Eq> {
        None::<()>
    }

    /// Whether a request may be made again when it is unknown if the first was carried out.
    fn repeatable(_request: &Self::Request) -> bool {
        true
    }
}

pub(crate) struct Coalescer<B: Batched>(Arc<Shared<B>>);

struct Shared<B: Batched> {
    target: B,
    batch: usize,
    couriers: usize,
    queue: Mutex<Queue<B>>,
    latest_error: Mutex<Option<BrokerError>>,
}

struct Queue<B: Batched> {
    waiting: VecDeque<(B::Request, Caller<B::Reply>)>,
    open_couriers: usize,
    /// A courier has been spawned and has not yet looked at `waiting`.
    courier_starting: bool,
    /// The length at which `waiting` is next cleared of abandoned requests.
    sweep_at: usize,
}

type Batch<B> = (Vec<<B as Batched>::Request>, Vec<Caller<<B as Batched>::Reply>>);

impl<B: Batched> Coalescer<B> {
    pub(crate) fn new(target: B, batch: usize, couriers: usize) -> Self {
        let queue = Queue {
            waiting: VecDeque::new(),
            open_couriers: 0,
            courier_starting: false,
            sweep_at: batch,
        };
        let (queue, latest_error) = (Mutex::new(queue), Mutex::new(None));
        Self(Arc::new(Shared { target, batch, couriers, queue, latest_error }))
    }

    pub(crate) fn target(&self) -> &B {
        &self.0.target
    }

    pub(crate) fn latest_error(&self) -> Option<BrokerError> {
        self.0.latest_error.lock().clone()
    }

    /// Queues a request, which is sent even if the returned future is not polled.
    pub(crate) fn submit(&self, request: B::Request) -> Response<B::Reply> {
        let (caller, answer) = Caller::new(Instant::now());
        self.0.enqueue([(request, caller)]);
        answer
    }

    /// Begins a group of requests, none of which is sent until the last has been added.
    pub(crate) fn together(&self) -> Together<B> {
        Together { shared: Arc::clone(&self.0), batch: Batch::<B>::default(), bytes: 0 }
    }
}

pub(crate) struct Together<B: Batched> {
    shared: Arc<Shared<B>>,
    batch: Batch<B>,
    bytes: usize,
}

impl<B: Batched> Together<B> {
    pub(crate) fn is_full(&self) -> bool {
        self.batch.0.len() >= self.shared.batch || self.bytes >= BATCH_BYTES
    }

    pub(crate) fn add(&mut self, request: B::Request) -> Response<B::Reply> {
        let since = self.batch.1.first().map_or_else(Instant::now, |first| first.since);
        let (caller, answer) = Caller::new(since);
        self.bytes += B::size(&request);
        self.batch.extend([(request, caller)]);
        answer
    }

    /// Queues the whole group at once, so that no courier sends a batch before it is complete.
    pub(crate) fn submit(self) {
        if !self.batch.0.is_empty() {
            self.shared.enqueue(self.batch.0.into_iter().zip(self.batch.1));
        }
    }

    /// Sends them as one batch, which shares its round trip with no other requests.
    pub(crate) fn send_apart(self) {
        if !self.batch.0.is_empty() {
            tokio::spawn(async move { self.shared.send(self.batch).await });
        }
    }
}

/// A task that sends batches until none is left.
struct Courier<B: Batched> {
    shared: Arc<Shared<B>>,
    started: bool,
    closed: bool,
}

impl<B: Batched> Courier<B> {
    fn spawn(shared: &Arc<Shared<B>>) {
        let courier = Self { shared: Arc::clone(shared), started: false, closed: false };
        // Without a runtime the courier is dropped, and the request waits for the next one.
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(courier.run());
        }
    }

    async fn run(mut self) {
        while let Some(batch) = self.next_batch() {
            self.shared.send(batch).await;
            // Lets the callers that were just answered join the next batch.
            tokio::task::yield_now().await;
        }
    }

    fn next_batch(&mut self) -> Option<Batch<B>> {
        let mut queue = self.shared.queue.lock();
        if !std::mem::replace(&mut self.started, true) {
            queue.courier_starting = false;
        }
        self.shared.shed(&mut queue);
        if queue.waiting.is_empty() {
            queue.open_couriers -= 1;
            self.closed = true;
            return None;
        }
        let count = self.shared.batch_length(&queue);
        let batch = queue.waiting.drain(..count).unzip();
        let opens_courier = !queue.waiting.is_empty() && self.shared.claim_courier(&mut queue);
        drop(queue);
        if opens_courier {
            Self::spawn(&self.shared);
        }
        Some(batch)
    }
}

/// Frees the courier's place if its runtime shuts down, since the bus may outlive that runtime.
impl<B: Batched> Drop for Courier<B> {
    fn drop(&mut self) {
        if !self.closed {
            let mut queue = self.shared.queue.lock();
            queue.open_couriers -= 1;
            queue.courier_starting &= self.started;
        }
    }
}

impl<B: Batched> Shared<B> {
    fn enqueue(
        self: &Arc<Self>,
        requests: impl IntoIterator<Item = (B::Request, Caller<B::Reply>)>,
    ) {
        let mut queue = self.queue.lock();
        queue.waiting.extend(requests);
        // While couriers are stuck nothing leaves the queue, so abandoned requests would pile up.
        if queue.waiting.len() >= queue.sweep_at {
            queue.waiting.retain(|(_, caller)| !Self::is_abandoned(caller));
            queue.sweep_at = (queue.waiting.len() * 2).max(self.batch);
        }
        let opens_courier = self.claim_courier(&mut queue);
        drop(queue);
        if opens_courier {
            Courier::spawn(self);
        }
    }

    fn is_abandoned(caller: &Caller<B::Reply>) -> bool {
        B::NEEDS_ITS_CALLER && caller.reply.is_closed()
    }

    /// Takes from the front the requests that are abandoned, or have waited too long.
    fn shed(&self, queue: &mut Queue<B>) {
        let now = Instant::now();
        let is_over = |(_, caller): &mut (_, Caller<_>)| {
            Self::is_abandoned(caller) || now - caller.since > LONGEST_WAIT
        };
        while let Some((_, caller)) = queue.waiting.pop_front_if(is_over) {
            caller
                .fail(BrokerError::unavailable("requests come faster than the server takes them"));
        }
        queue.sweep_at = queue.sweep_at.min(queue.waiting.len() * 2).max(self.batch);
    }

    fn claim_courier(&self, queue: &mut Queue<B>) -> bool {
        let needed = !queue.courier_starting && queue.open_couriers < self.couriers;
        if needed {
            queue.courier_starting = true;
            queue.open_couriers += 1;
        }
        needed
    }

    fn batch_length(&self, queue: &Queue<B>) -> usize {
        let (mut bytes, mut keys) = (0, HashSet::new());
        let fitting = queue.waiting.iter().take(self.batch).take_while(|(request, _)| {
            let has_room = bytes < BATCH_BYTES;
            bytes += B::size(request);
            has_room && B::key(request).is_none_or(|key| keys.insert(key))
        });
        fitting.count()
    }

    async fn send(self: &Arc<Self>, batch: Batch<B>) {
        let since = batch.1.first().map_or_else(Instant::now, |oldest| oldest.since);
        let give_up = since + deadline::CALL;
        if let Some(failed) = self.try_once(batch, give_up, None).await {
            // Retry in a separate task, so that one broken queue does not hold up the others.
            tokio::spawn(Arc::clone(self).keep_trying(failed, give_up));
        }
    }

    /// Answers the callers whose result is final, and returns the requests worth another try.
    async fn try_once(
        &self,
        batch: Batch<B>,
        give_up: Instant,
        earlier: Option<BrokerError>,
    ) -> Option<(Batch<B>, BrokerError)> {
        let (requests, callers) = batch;
        let Ok(results) = timeout_at(give_up, self.target.call(&requests)).await else {
            // If a retry times out, the previous try's error tells the caller more.
            if let Some(earlier) = earlier {
                self.fail(callers, BrokerError::unknown(earlier));
                return None;
            }
            self.fail(callers, deadline::no_answer(deadline::CALL));
            let behind = std::mem::take(&mut self.queue.lock().waiting);
            let stalled = BrokerError::unavailable("the server has stopped answering");
            behind.into_iter().for_each(|(_, caller)| caller.fail(stalled.clone()));
            return None;
        };
        let (mut again, mut latest_error): (Batch<B>, _) = Default::default();
        for ((request, mut caller), result) in requests.into_iter().zip(callers).zip(results) {
            let error = match result {
                Ok(reply) => {
                    let _ = caller.reply.send(Ok(reply));
                    continue;
                }
                Err(error) => error,
            };
            caller.maybe_carried_out |= error.kind() == BrokerErrorKind::Unknown;
            let unsafe_to_repeat = caller.maybe_carried_out && !B::repeatable(&request);
            if error.kind() == BrokerErrorKind::Refused
                || unsafe_to_repeat
                || Self::is_abandoned(&caller)
            {
                caller.fail(error);
            } else {
                again.extend([(request, caller)]);
                latest_error = Some(error);
            }
        }
        self.latest_error.lock().clone_from(&latest_error);
        latest_error.map(|error| (again, error))
    }

    async fn keep_trying(self: Arc<Self>, failed: (Batch<B>, BrokerError), give_up: Instant) {
        let (mut failed, mut backoff) = (Some(failed), Backoff::new());
        while let Some((batch, error)) = failed {
            let pause = backoff.next_pause();
            // A last try with no time for an answer would turn a clear error into `Unknown`.
            if Instant::now() + pause * 2 >= give_up {
                return self.fail(batch.1, error);
            }
            sleep(pause).await;
            failed = self.try_once(batch, give_up, Some(error)).await;
        }
    }

    fn fail(&self, callers: Vec<Caller<B::Reply>>, error: BrokerError) {
        callers.into_iter().for_each(|caller| caller.fail(error.clone()));
        *self.latest_error.lock() = Some(error);
    }
}
