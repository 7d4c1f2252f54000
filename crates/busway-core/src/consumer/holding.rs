use std::collections::{BTreeMap, BTreeSet, VecDeque};

use tokio::sync::OwnedMutexGuard;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::settle::Unsettled;
use super::throttle::Throttle;
use super::window::Window;
use crate::transport::{Delivery, Outcome, Receipt, Settlement};

/// With this many outcomes waiting for the broker, nothing more is fetched.
const MAX_UNSETTLED: usize = 4096;

/// Every message that a consumer holds, by the stage that it has reached.
pub(super) struct Holding {
    /// Asked of the broker, and not yet here.
    pub(super) requested: usize,
    pub(super) buffer: VecDeque<Delivery>,
    /// The suspects among the messages that are buffered or running.
    pub(super) suspects: BTreeSet<Receipt>,
    /// The most messages to hold while there are such suspects.
    pub(super) company: usize,
    /// The suspect that waits for its trial.
    pub(super) accused: Option<Delivery>,
    pub(super) slots: BTreeMap<u64, Slot>,
    pub(super) slots_opened: u64,
    /// How many slots have a message.
    pub(super) running: usize,
    /// How many of those have had to wait for something.
    pub(super) waiting: usize,
    pub(super) acks: Unsettled,
    pub(super) copies: Unsettled,
    pub(super) window: Window,
    /// Every lease lasts at least until then.
    pub(super) leased_until: Instant,
    /// Held from a suspect's accusal to the end of its trial, when nothing else may start.
    pub(super) isolation: Option<OwnedMutexGuard<()>>,
    pub(super) paused: bool,
    pub(super) throttle: Throttle,
    pub(super) stopping: bool,
    /// Nothing has been held for a while, and `renew` sleeps until it is told otherwise.
    pub(super) renewal_asleep: bool,
    /// Some task is waiting for a message to move on.
    pub(super) awaited: bool,
}

/// A task that runs one message after another.
pub(super) struct Slot {
    pub(super) task: AbortHandle,
    pub(super) running: Option<Receipt>,
    pub(super) waiting: bool,
}

impl Holding {
    pub(super) fn new(concurrency: usize) -> Self {
        let now = Instant::now();
        Self {
            requested: 0,
            buffer: VecDeque::new(),
            suspects: BTreeSet::new(),
            company: 0,
            accused: None,
            slots: BTreeMap::new(),
            slots_opened: 0,
            running: 0,
            waiting: 0,
            acks: Unsettled::default(),
            copies: Unsettled::default(),
            window: Window::new(concurrency, now),
            leased_until: now,
            isolation: None,
            paused: false,
            throttle: Throttle::None,
            stopping: false,
            renewal_asleep: false,
            awaited: false,
        }
    }

    pub(super) fn unsettled(&self) -> usize {
        self.acks.len() + self.copies.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.buffer.len() + self.running + self.unsettled() == 0 && self.accused.is_none()
    }

    /// How many messages to ask for now. While slots have work queued, it lets room build up, so
    /// that one round trip brings many.
    pub(super) fn room(&self, batch: usize) -> Option<usize> {
        let batch = batch.min(self.window.largest_fetch());
        let waiting = self.buffer.len() + self.requested;
        let room = self.wanted().saturating_sub(waiting + self.running).min(batch);
        let worth_a_trip = room == batch || room * 2 >= waiting;
        // Each copy keeps its body until the broker has it.
        let is_behind =
            self.unsettled() >= MAX_UNSETTLED || self.copies.len() >= self.window.most_held();
        (room > 0 && worth_a_trip && !is_behind).then_some(room)
    }

    /// Whether to wake the tasks that wait for progress. A long buffer spares them the wake-up
    /// after each message, since none has anything to do until there is room.
    pub(super) fn take_wake_up(&mut self) -> bool {
        let worth_waking =
            self.isolation.is_some() || self.stopping || self.window.has_drained(self.buffer.len());
        worth_waking && std::mem::take(&mut self.awaited)
    }

    pub(super) fn settle(&mut self, receipt: Receipt, outcome: Outcome) {
        self.suspects.remove(&receipt);
        let unsettled =
            if matches!(outcome, Outcome::Done) { &mut self.acks } else { &mut self.copies };
        unsettled.push(Settlement { receipt, outcome });
    }

    pub(super) fn receipts(&self) -> Vec<Receipt> {
        let unstarted = self.buffer.iter().chain(&self.accused).map(|held| &held.receipt);
        let running = self.slots.values().filter_map(|slot| slot.running.as_ref());
        unstarted
            .chain(running)
            .chain(self.acks.receipts())
            .chain(self.copies.receipts())
            .cloned()
            .collect()
    }

    /// Hands back the chosen messages that have not started.
    pub(super) fn release_unstarted(&mut self, chosen: impl Fn(&Receipt) -> bool) {
        let mut released = Vec::new();
        let mut keep = |held: &Delivery| {
            let release = chosen(&held.receipt);
            released.extend(release.then(|| held.receipt.clone()));
            !release
        };
        self.buffer.retain(&mut keep);
        self.accused.take_if(|accused| !keep(accused));
        released.into_iter().for_each(|receipt| self.settle(receipt, Outcome::Release));
    }

    /// Hands back the chosen messages, and cancels the handlers of those that are running.
    /// Returns how many it cancelled.
    pub(super) fn release(&mut self, chosen: impl Fn(&Receipt) -> bool) -> usize {
        self.release_unstarted(&chosen);
        let is_chosen =
            |(id, slot): (&u64, &Slot)| slot.running.as_ref().is_some_and(&chosen).then_some(*id);
        let cancelled: Vec<_> = self.slots.iter().filter_map(is_chosen).collect();
        for &id in &cancelled {
            self.vacate(id).into_iter().for_each(|receipt| self.settle(receipt, Outcome::Release));
            self.slots.remove(&id).into_iter().for_each(|slot| slot.task.abort());
        }
        cancelled.len()
    }

    /// Takes a slot's message from it.
    pub(super) fn vacate(&mut self, slot: u64) -> Option<Receipt> {
        let slot = self.slots.get_mut(&slot)?;
        self.waiting -= usize::from(std::mem::take(&mut slot.waiting));
        self.running -= usize::from(slot.running.is_some());
        slot.running.take()
    }
}
