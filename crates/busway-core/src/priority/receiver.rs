use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::{RwLock, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::lane::{self, Fetched, Lane, Signals};
use crate::backend::deadline::{self, within};
use crate::envelope::Priority;
use crate::send::Sender;
use crate::transport::{
    Access, BrokerError, BrokerErrorKind, Delivery, QueueSpec, Receipt, Receiver, ReceiverOptions,
    Renewal, Runtime, Settlement,
};

/// The `turn` in the receipt of a message from the high or low queue. No transport's gets this high.
const FROM_ANOTHER_QUEUE: u64 = u64::MAX - 1;

/// Reads an endpoint's queues as one, with a larger share for each higher priority.
pub(crate) struct Prioritized {
    endpoint: String,
    options: ReceiverOptions,
    poll: Duration,
    sender: Arc<Sender>,
    paused: watch::Receiver<Vec<String>>,
    /// A receiver for each priority. The high and low ones are opened when they come into use.
    receivers: [OnceLock<Arc<dyn Receiver>>; 3],
    normal: Arc<dyn Receiver>,
    /// Calls that go straight to the normal queue share this lock, and a merge has it alone.
    lanes: RwLock<Vec<Lane>>,
    /// The queue and the broker's receipt of each high or low message that is unsettled.
    held: Mutex<HashMap<u128, (Priority, Receipt)>>,
    issued: AtomicU64,
    window: AtomicUsize,
    signals: Signals,
    _ends_waits: DropGuard,
}

impl Prioritized {
    pub(crate) async fn open(
        sender: &Arc<Sender>,
        endpoint: &str,
        (options, poll): (ReceiverOptions, Duration),
        paused: watch::Receiver<Vec<String>>,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        let opening = sender.gateway.broker().transport.receiver(endpoint, options);
        let normal: Arc<dyn Receiver> = within(deadline::CALL, opening).await?.into();
        let (closing, leases) = (CancellationToken::new(), options.access == Access::Shared);
        Ok(Box::new(Self {
            endpoint: endpoint.to_owned(),
            options,
            poll,
            sender: Arc::clone(sender),
            paused,
            receivers: [OnceLock::new(), Arc::clone(&normal).into(), OnceLock::new()],
            normal,
            lanes: RwLock::new(vec![Lane::new(Priority::Normal)]),
            held: Mutex::default(),
            issued: AtomicU64::new(0),
            window: AtomicUsize::new(0),
            _ends_waits: closing.clone().drop_guard(),
            signals: Signals { arrival: Arc::default(), closing, leases },
        }))
    }

    /// The high and low priorities that are in use, by this list of paused queues.
    fn listed<'a>(&'a self, paused: &'a [String]) -> impl Iterator<Item = Priority> {
        let queues = paused.iter().map(|queue| Priority::of_queue(queue));
        queues.filter(|it| it.0 != Priority::Normal && it.1 == self.endpoint).map(|it| it.0)
    }

    fn is_plain(&self, lanes: &[Lane]) -> bool {
        lanes.len() == 1 && self.listed(&self.paused.borrow()).next().is_none()
    }

    /// Ends when a priority comes into use that has no lane yet.
    async fn until_lane_lacks(&self, lanes: &[Lane]) {
        let is_new = |priority| lanes.iter().all(|lane| lane.priority != priority);
        if self.paused.clone().wait_for(|paused| self.listed(paused).any(is_new)).await.is_err() {
            std::future::pending().await
        }
    }

    fn opened(&self) -> impl Iterator<Item = (Priority, &Arc<dyn Receiver>)> {
        let all = Priority::ALL.into_iter().zip(&self.receivers);
        all.filter_map(|(priority, receiver)| Some((priority, receiver.get()?)))
    }

    async fn fetch_merged(&self, max: usize) -> Fetched {
        let mut lanes = self.lanes.write().await;
        for priority in self.listed(&self.paused.borrow()) {
            if lanes.iter().all(|lane| lane.priority != priority) {
                lanes.push(Lane::new(priority));
                lanes.sort_by_key(|lane| lane.priority as u8);
            }
        }
        let handed = Vec::from_iter(lanes.iter_mut().map(Lane::end_wait));
        let shares = lane::shares(&mut lanes, max);
        let fetches =
            lanes.iter_mut().zip(handed).zip(shares).map(async |((lane, handed), share)| {
                let fetched = match handed {
                    Ok(none) if none.is_empty() && share > 0 => self.fetch_from(lane, share).await,
                    handed => handed,
                };
                if fetched.as_ref().is_err_and(|error| error.kind() == BrokerErrorKind::Missing) {
                    // If this fails, so will the next fetch, and that reports it.
                    let queue = QueueSpec::new(lane.priority.queue_of(&self.endpoint));
                    let _ = self.sender.gateway.broker().declare(&queue).await;
                }
                fetched.map(|it| self.with_own_receipts(lane.priority, it))
            });
        let (mut deliveries, mut failure) = (Vec::new(), None);
        for fetched in join_all(fetches.map(FutureExt::boxed)).await {
            match fetched {
                Ok(fetched) => deliveries.extend(fetched),
                Err(error) => failure = Some(error),
            }
        }
        // A queue that has failed is tried again at the next fetch, so no message is lost to it.
        failure.filter(|_| deliveries.is_empty()).map_or(Ok(deliveries), Err)
    }

    async fn fetch_from(&self, lane: &mut Lane, max: usize) -> Fetched {
        let opened = &self.receivers[lane.priority as usize];
        let receiver = match opened.get() {
            Some(receiver) => Arc::clone(receiver),
            None => {
                let queue = lane.priority.queue_of(&self.endpoint);
                let new =
                    self.sender.gateway.broker().transport.receiver(&queue, self.options).await?;
                let receiver = opened.get_or_init(|| new.into());
                receiver.set_window(self.window.load(Relaxed));
                Arc::clone(receiver)
            }
        };
        let fetched = receiver.fetch(max).await?;
        if fetched.is_empty() {
            let (waiter, poll) = (Arc::clone(&receiver), self.poll);
            let waiting = async move { within(poll + deadline::CALL, waiter.wait(1, poll)).await };
            lane.begin_wait(receiver, waiting, self.signals.clone());
        }
        Ok(fetched)
    }

    /// Two queues may give equal receipts, so the high and low ones' are replaced.
    fn with_own_receipts(&self, priority: Priority, mut fetched: Vec<Delivery>) -> Vec<Delivery> {
        for delivery in fetched.iter_mut().filter(|_| priority != Priority::Normal) {
            let own = Receipt::new(self.issued.fetch_add(1, Relaxed).into(), FROM_ANOTHER_QUEUE);
            let number = own.entry;
            let of_broker = std::mem::replace(&mut delivery.receipt, own);
            self.held.lock().insert(number, (priority, of_broker));
        }
        fetched
    }

    /// The broker's receipt for one of ours, if that is from the queue for `priority`.
    fn receipt_in(&self, priority: Priority, own: &Receipt) -> Option<Receipt> {
        if own.turn != FROM_ANOTHER_QUEUE {
            return (priority == Priority::Normal).then(|| own.clone());
        }
        self.held.lock().get(&own.entry).filter(|it| it.0 == priority).map(|it| it.1.clone())
    }
}

#[async_trait]
impl Receiver for Prioritized {
    async fn fetch(&self, max: usize) -> Fetched {
        let lanes = self.lanes.read().await;
        if self.is_plain(&lanes) {
            return self.normal.fetch(max).await;
        }
        drop(lanes);
        Box::pin(self.fetch_merged(max)).await
    }

    async fn wait(&self, max: usize, poll: Duration) -> Fetched {
        let mut lanes = self.lanes.write().await;
        if self.is_plain(&lanes) {
            let normal = Arc::clone(&self.normal);
            let mut waiting = async move { normal.wait(max, poll).await }.boxed();
            tokio::select! {
                biased;
                handed = &mut waiting => return handed,
                () = self.until_lane_lacks(&lanes) => {}
            }
            // Dropping the wait could strand what it has taken, so it goes on in the background.
            let waiting = within(poll + deadline::CALL, waiting);
            lanes[0].begin_wait(Arc::clone(&self.normal), waiting, self.signals.clone());
        } else if !lanes.iter().any(Lane::is_ready) {
            tokio::select! {
                biased;
                () = self.signals.arrival.notified() => {}
                () = self.until_lane_lacks(&lanes) => {}
                () = tokio::time::sleep(poll) => {}
            }
        }
        Ok(Vec::new())
    }

    async fn renew(&self, receipts: &[Receipt], on: Runtime) -> Result<Renewal, BrokerError> {
        let mut all = Renewal::default();
        for (priority, receiver) in Vec::from_iter(self.opened()) {
            let pairs =
                receipts.iter().filter_map(|own| Some((self.receipt_in(priority, own)?, own)));
            let own_of = BTreeMap::from_iter(pairs);
            if !own_of.is_empty() {
                let renewal = receiver.renew(&Vec::from_iter(own_of.keys().cloned()), on).await?;
                all.lost
                    .extend(renewal.lost.iter().filter_map(|it| own_of.get(it).copied().cloned()));
                all.hold_limit = all.hold_limit.or(renewal.hold_limit);
            }
        }
        Ok(all)
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        if batch.iter().all(|it| it.receipt.turn != FROM_ANOTHER_QUEUE) {
            return self.normal.settle(batch).await;
        }
        for (priority, receiver) in Vec::from_iter(self.opened()) {
            let share = Vec::from_iter(batch.iter().filter_map(|it| {
                Some(Settlement::new(self.receipt_in(priority, &it.receipt)?, it.outcome.clone()))
            }));
            if !share.is_empty() {
                receiver.settle(&share).await?;
            }
        }
        let mut held = self.held.lock();
        for Settlement { receipt, .. } in batch {
            (receipt.turn == FROM_ANOTHER_QUEUE).then(|| held.remove(&receipt.entry));
        }
        Ok(())
    }

    async fn flush(&self) -> Result<(), BrokerError> {
        join_all(Vec::from_iter(self.opened().map(|it| it.1.flush()))).await.into_iter().collect()
    }

    fn set_window(&self, messages: usize) {
        self.window.store(messages, Relaxed);
        self.opened().for_each(|(_, receiver)| receiver.set_window(messages));
    }

    async fn close(&self) -> Result<(), BrokerError> {
        self.signals.closing.cancel();
        join_all(self.lanes.write().await.iter_mut().map(Lane::close)).await;
        join_all(Vec::from_iter(self.opened().map(|it| it.1.close()))).await.into_iter().collect()
    }
}
