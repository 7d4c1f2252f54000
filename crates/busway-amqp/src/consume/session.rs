//! One channel's deliveries. They are ours for exactly as long as the channel is open.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use busway_core::transport::{BrokerError, Delivery, FETCH_BYTES, Receipt};
use futures_util::{FutureExt, StreamExt};
use lapin::options::BasicAckOptions;
use lapin::{Channel, Consumer};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::ledger::Ledger;
use super::{Source, prefetch};
use crate::error::{Explain, cause, deleted, explain};
use crate::message::Message;

/// Numbers the channels of this process, so that a receipt is good on only one.
static TURNS: AtomicU64 = AtomicU64::new(0);

pub(super) struct Session {
    pub(super) source: Arc<Source>,
    pub(super) channel: Channel,
    /// Wakes the task in `steward.rs`, to adjust the prefetch or to close.
    pub(super) chores: Notify,
    /// Wakes the task that acks finished messages which are behind an unfinished one.
    pub(super) stragglers: Notify,
    /// Wakes the task that sends early messages back to wait.
    pub(super) early: Notify,
    /// How often the core has fetched, renewed or settled.
    pub(super) attended: AtomicU64,
    turn: u64,
    state: Mutex<State>,
    news: Arc<News>,
    /// lapin keeps one waker for a consumer, so everyone who polls it uses this one.
    waker: Waker,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) consumer: Option<Consumer>,
    /// Zero until the first consumer has started.
    pub(super) prefetch: u16,
    pub(super) ledger: Ledger,
    /// The tags that the core has not been given yet.
    pub(super) waiting: VecDeque<u64>,
    /// The tags that arrived before they were due, and must not be given to the core.
    pub(super) early: Vec<u64>,
    pub(super) cannot_spill: bool,
    /// Deliveries since the last check of whether the prefetch is too small.
    pub(super) arrivals: usize,
    pub(super) acks_sent: usize,
    pub(super) acks_paused: bool,
    pub(super) cancelling: bool,
    /// There is no consumer, and all that the core had not taken has been handed back.
    pub(super) retired: bool,
    pub(super) closing: bool,
    pub(super) failure: Option<BrokerError>,
}

impl State {
    /// Whether the prefetch may be what holds deliveries back.
    pub(super) fn is_pressed(&self) -> bool {
        self.arrivals.max(self.ledger.unacked()) >= self.prefetch.into()
    }
}

#[derive(Default)]
struct News(Notify);

impl Wake for News {
    fn wake(self: Arc<Self>) {
        self.0.notify_waiters();
    }
}

impl Session {
    pub(super) fn new(source: Arc<Source>, channel: Channel) -> Arc<Self> {
        let turn = TURNS.fetch_add(1, Relaxed);
        let news = Arc::new(News::default());
        let waker = Arc::clone(&news).into();
        let (chores, stragglers, early, attended, state) = Default::default();
        let session =
            Self { source, channel, chores, stragglers, early, attended, turn, state, news, waker };
        let session = Arc::new(session);
        session.source.intake.add(Arc::<Self>::downgrade(&session));
        session
    }

    /// Starts a consumer, and returns the last delivery tag of the channel's earlier consumers.
    pub(super) async fn consume(&self, prefetch: u16) -> Result<u64, BrokerError> {
        let Self { channel, source, .. } = self;
        let consumer = async {
            channel.basic_qos(prefetch, Default::default()).await?;
            let (queue, arguments) = (source.queue.clone(), source.timeout.consumer_arguments());
            channel.basic_consume(queue, "".into(), Default::default(), arguments).await
        };
        let consumer = consumer.await.could_not(format_args!("consume '{}'", source.queue))?;

        let mut state = self.state();
        state.consumer = Some(consumer);
        (state.prefetch, state.arrivals, state.cancelling) = (prefetch, 0, false);
        self.announce();
        Ok(state.ledger.latest())
    }

    pub(super) fn announce(&self) {
        self.waker.wake_by_ref();
    }

    pub(super) fn wanted_prefetch(&self) -> u16 {
        prefetch::for_window(self.source.window.load(Relaxed))
    }

    /// Locks the state, after adding to it every delivery that lapin has received.
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        let arrivals = state.arrivals;
        if let Err(failure) = self.receive(&mut state) {
            state.consumer = None;
            state.failure.get_or_insert(failure);
        }
        if state.arrivals > arrivals
            && state.is_pressed()
            && prefetch::is_too_small(state.prefetch, self.wanted_prefetch())
        {
            self.chores.notify_one();
        }
        state
    }

    fn receive(&self, state: &mut State) -> Result<(), BrokerError> {
        let queue = &self.source.queue;
        let mut context = Context::from_waker(&self.waker);
        let mut now = None;
        while let Some(consumer) = &mut state.consumer
            && let Poll::Ready(next) = consumer.poll_next_unpin(&mut context)
        {
            match next {
                Some(Ok(delivery)) => {
                    let (tag, message) = (delivery.delivery_tag, Message::from(delivery));
                    let is_due = message.time_left().is_zero();
                    if !state.ledger.enter(tag, message, *now.get_or_insert_with(Instant::now)) {
                        return Err(self.interrupted("a delivery went missing"));
                    }
                    if is_due {
                        state.waiting.push_back(tag);
                    } else {
                        state.early.push(tag);
                        self.early.notify_one();
                    }
                    state.arrivals += 1;
                }
                Some(Err(error)) => {
                    self.source.timeout.learn(&cause(&error));
                    return Err(explain(&error, format_args!("consume '{queue}'")));
                }
                None if state.cancelling || !self.is_open() => state.consumer = None,
                None if self.source.timeout.explains_cancel(state.ledger.age_of_oldest()) => {
                    return Err(self.interrupted("a message was held past the consumer timeout"));
                }
                None => return Err(deleted(format_args!("consume '{queue}'"))),
            }
        }
        // If there is still a consumer, its stream will soon give a more exact error.
        if state.consumer.is_none() && state.prefetch > 0 && !self.is_open() {
            return Err(self.interrupted("its channel closed"));
        }
        Ok(())
    }

    pub(super) fn is_open(&self) -> bool {
        self.channel.status().connected()
    }

    /// Fails the session because a spilled body is unreadable, so that the broker redelivers it.
    pub(super) fn unreadable(&self, state: &mut State, error: &std::io::Error) -> BrokerError {
        let cause = format!("a temporary file could not be read: {error}");
        state.failure.get_or_insert(self.interrupted(&cause)).clone()
    }

    fn interrupted(&self, cause: &str) -> BrokerError {
        let queue = &self.source.queue;
        BrokerError::unavailable(format_args!("could not consume '{queue}' on RabbitMQ: {cause}"))
    }

    pub(super) async fn wait(
        &self,
        max: usize,
        patience: Duration,
    ) -> Result<Vec<Delivery>, BrokerError> {
        self.attend();
        let mut deadline = pin!(tokio::time::sleep(patience));
        loop {
            let news = self.news.0.notified();
            match self.take(max)? {
                None => news.await,
                Some(taken) if !taken.is_empty() || patience.is_zero() => return Ok(taken),
                Some(nothing) => tokio::select! {
                    biased;
                    () = news => {}
                    () = &mut deadline => return Ok(nothing),
                },
            }
        }
    }

    /// If the window is zero, waits until the consumer has stopped and returned its prefetch.
    pub(super) async fn until_retired(&self) {
        loop {
            let news = self.news.0.notified();
            {
                let state = self.state();
                if state.retired || state.failure.is_some() || self.wanted_prefetch() > 0 {
                    return;
                }
            }
            news.await;
        }
    }

    /// Up to `max` deliveries, or `None` until the broker has accepted the consumer.
    fn take(&self, max: usize) -> Result<Option<Vec<Delivery>>, BrokerError> {
        let state = &mut *self.state();
        if let Some(failure) = &state.failure {
            return Err(failure.clone());
        }
        let (mut taken, mut bytes) = (Vec::with_capacity(max.min(state.waiting.len())), 0);
        while taken.len() < max
            && bytes < FETCH_BYTES
            && let Some(tag) = state.waiting.pop_front()
        {
            let receipt = Receipt::new(tag.into(), self.turn);
            match state.ledger.whole(tag) {
                Ok(Some(held)) => {
                    bytes += held.message.body().len();
                    taken.push(held.message.delivery(receipt));
                }
                Ok(None) => {}
                Err(error) => return Err(self.unreadable(state, &error)),
            }
        }
        Ok((state.prefetch > 0).then_some(taken))
    }

    pub(super) fn tag(&self, receipt: &Receipt) -> Option<u64> {
        u64::try_from(receipt.entry).ok().filter(|_| receipt.turn == self.turn)
    }

    pub(super) fn lost(&self, receipts: &[Receipt]) -> Vec<Receipt> {
        self.attend();
        let mut state = self.state();
        let is_alive = state.failure.is_none() && self.is_open();
        let mut is_held =
            |receipt| self.tag(receipt).is_some_and(|tag| state.ledger.held(tag).is_some());
        receipts.iter().filter(|receipt| !is_alive || !is_held(receipt)).cloned().collect()
    }

    /// Acks the oldest finished tags in one frame, and others up to `stragglers_up_to` singly.
    ///
    /// The frames are queued under the state's lock, because RabbitMQ closes the channel if a
    /// single ack arrives after a multiple ack that covers it.
    pub(super) fn acknowledge(&self, state: &mut State, stragglers_up_to: u64) {
        if state.acks_paused {
            return;
        }
        let mut ack = |tag, multiple| {
            state.acks_sent += 1;
            self.channel.basic_ack(tag, BasicAckOptions { multiple }).now_or_never();
        };
        if let Some(tag) = state.ledger.take_run() {
            ack(tag, true);
        }
        state.ledger.take_stragglers(stragglers_up_to).for_each(|tag| ack(tag, false));
        if state.ledger.last_straggler().is_some() {
            self.stragglers.notify_one();
        }
    }
}
