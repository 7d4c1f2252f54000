//! The consumer's state machine. It makes no calls and never waits: the consumer's tasks tell it
//! what has happened, and carry out the `Effects` that it returns.
//!
//! ```text
//!            reserve          admit           start_next           finish            exchange
//! (broker) --------> requested ----> buffered ----------> running --------> unsettled ------> (broker)
//!                                |       |                   |                 ^
//!                                |       +----- release -----+-----------------+
//!                                +--> accused --> runs alone, or is condemned
//! ```
//!
//! A message is released when its lease is lost, or when the consumer is paused, throttled,
//! stopping or about to run a suspect alone (a trial, see `crashes`).

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use tokio::sync::OwnedMutexGuard;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::unsettled::Unsettled;
use super::window::Window;
use super::{Settings, Totals, crashes};
use crate::envelope::Envelope;
use crate::transport::{Delivery, Outcome, Receipt, Settlement};

/// With this many outcomes waiting for the broker, nothing more is fetched.
const MAX_UNSETTLED: usize = 4096;
/// How long a suspect is delayed while another endpoint is running one alone.
const ADJOURNMENT: Duration = Duration::from_secs(1);

/// Every message that a consumer holds, by the stage that it has reached.
pub(super) struct State {
    settings: Settings,
    /// How many messages have been asked of the broker, and are not yet here.
    requested: usize,
    buffered: VecDeque<Delivery>,
    slots: Slots,
    acks: Unsettled,
    copies: Unsettled,
    suspects: Suspects,
    brakes: Brakes,
    window: Window,
    /// No lease ends before this time.
    leased_until: Instant,
    asleep: Asleep,
    effects: Effects,
    pub(super) totals: Totals,
}

/// The tasks that run messages, one after another.
#[derive(Default)]
struct Slots {
    open: BTreeMap<u64, Slot>,
    ever_opened: u64,
    /// How many of them have a message.
    running: usize,
    /// How many of the running messages have had to await something.
    waiting: usize,
}

struct Slot {
    task: AbortHandle,
    running: Option<Receipt>,
    waiting: bool,
}

#[derive(Default)]
struct Suspects {
    /// The suspects that are buffered or running.
    held: BTreeSet<Receipt>,
    /// The most messages to hold while any of them is a suspect.
    company: usize,
    /// The suspect that is waiting to run alone.
    accused: Option<Delivery>,
    /// Held from when a suspect is chosen until it has run alone. Nothing else may start meanwhile.
    isolation: Option<OwnedMutexGuard<()>>,
}

/// The reasons for a consumer to start fewer messages, or none. Running handlers still finish.
#[derive(Clone, Copy, Default)]
pub(super) struct Brakes {
    pub(super) paused: bool,
    pub(super) throttle: Throttle,
    pub(super) stopping: bool,
}

/// How far a circuit breaker holds a consumer back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Throttle {
    #[default]
    None,
    /// The circuit is open, but the consumer fetches messages for the breaker to set aside.
    SettingAside,
    OneAtATime,
    Full,
}

/// Acknowledgements are settled separately from copies (retries, dead letters and releases), which
/// are slower and can fail for longer.
#[derive(Clone, Copy)]
pub(super) enum Settling {
    Acks,
    Copies,
}

/// The tasks that sleep until a change has work for them.
#[derive(Default)]
struct Asleep {
    renewal: bool,
    /// The tasks that are waiting in `Consumer::until`.
    watchers: bool,
}

/// What the latest changes ask the consumer to do.
#[derive(Default)]
pub(super) struct Effects {
    /// Tell the receiver that the worker wants to hold this many messages.
    pub(super) set_window: Option<usize>,
    pub(super) wake_acks: bool,
    pub(super) wake_copies: bool,
    pub(super) wake_renewal: bool,
    pub(super) wake_trial: bool,
    pub(super) wake_watchers: bool,
}

/// Fetching.
impl State {
    pub(super) fn new(settings: Settings) -> Self {
        let now = Instant::now();
        Self {
            window: Window::new(&settings, now),
            settings,
            requested: 0,
            buffered: VecDeque::new(),
            slots: Slots::default(),
            acks: Unsettled::default(),
            copies: Unsettled::default(),
            suspects: Suspects::default(),
            brakes: Brakes::default(),
            leased_until: now,
            asleep: Asleep::default(),
            effects: Effects::default(),
            totals: Totals::default(),
        }
    }

    /// Says how many messages to ask for, if any. While slots have work queued, it lets room build
    /// up, so that one round trip brings many.
    pub(super) fn reserve(&mut self, now: Instant) -> Option<usize> {
        self.window.advance(now);
        let batch = self.settings.batch.min(self.window.largest_fetch());
        let waiting = self.buffered.len() + self.requested;
        let room = self.wanted().saturating_sub(waiting + self.slots.running).min(batch);
        let worth_a_trip = room == batch || room * 2 >= waiting;
        // A retry or dead letter keeps its body in memory until the broker has stored it.
        let is_behind =
            self.unsettled() >= MAX_UNSETTLED || self.copies.len() >= self.window.most_held();
        if room == 0 || !worth_a_trip || is_behind {
            return None;
        }
        self.requested += room;
        self.effects.set_window = Some(self.wanted());
        Some(room)
    }

    /// Buffers the result of a fetch that asked for `requested` messages and brought `bytes`.
    pub(super) fn admit(
        &mut self,
        requested: usize,
        (ordinary, suspects): (Vec<Delivery>, Vec<Delivery>),
        bytes: usize,
    ) {
        self.requested -= requested;
        let count = ordinary.len() + suspects.len();
        if count == 0 {
            return;
        }
        if self.is_empty() {
            self.leased_until = Instant::now() + self.settings.lease;
        }
        self.window.weigh(count, bytes);
        self.buffered.extend(ordinary);
        suspects.into_iter().for_each(|suspect| self.admit_suspect(suspect));
        self.release_unwanted();
        self.effects.wake_renewal = std::mem::take(&mut self.asleep.renewal);
    }

    /// If handlers that were quick have turned slow, hands back what was buffered for them.
    pub(super) fn review_pace(&mut self, now: Instant) {
        self.window.doubt_quickness();
        self.window.advance(now);
        let keep = self.window.size().saturating_sub(self.slots.running);
        if self.buffered.len() > keep + self.window.buffer() {
            self.effects.set_window = Some(self.wanted());
            for surplus in self.buffered.split_off(keep) {
                self.settle(surplus.receipt, Outcome::Release);
            }
        }
    }

    /// How many messages the consumer wants to hold, apart from those that have finished.
    fn wanted(&self) -> usize {
        match self.brakes.throttle {
            _ if self.is_held_back() || self.suspects.isolation.is_some() => 0,
            Throttle::OneAtATime => 1,
            _ if self.suspects.held.is_empty() => self.window.size(),
            _ => self.suspects.company,
        }
    }
}

/// Running.
impl State {
    /// How many slots to open, so that each buffered message has one that is about to take it.
    /// `extra` attempts may be under way beyond the concurrency.
    pub(super) fn slots_lacking(&self, extra: usize) -> usize {
        let wanted = (self.slots.running + self.buffered.len()).min(self.most_slots(extra));
        if self.suspects.isolation.is_some() {
            0
        } else {
            wanted.saturating_sub(self.slots.open.len())
        }
    }

    /// Opens a slot, which begins with `first` if that is given. `spawn` starts its task.
    pub(super) fn open_slot(
        &mut self,
        first: Option<Delivery>,
        spawn: impl FnOnce(u64, Option<Envelope>) -> AbortHandle,
    ) {
        let (running, envelope) = first.map(|first| (first.receipt, first.envelope)).unzip();
        self.slots.ever_opened += 1;
        self.slots.running += usize::from(running.is_some());
        let id = self.slots.ever_opened;
        self.slots.open.insert(id, Slot { task: spawn(id, envelope), running, waiting: false });
    }

    /// Gives a slot its next message, or closes it.
    pub(super) fn start_next(&mut self, id: u64, extra: usize, now: Instant) -> Option<Envelope> {
        let is_useful = self.slots.open.len() <= self.most_slots(extra);
        let slot = self.slots.open.get_mut(&id)?;
        // If the whole process was suspended, leases may have ended before the renewal notices.
        if is_useful
            && self.suspects.isolation.is_none()
            && now < self.leased_until
            && let Some(next) = self.buffered.pop_front()
        {
            slot.running = Some(next.receipt);
            self.slots.running += 1;
            return Some(next.envelope);
        }
        self.slots.open.remove(&id);
        None
    }

    /// Notes that a slot's message could not finish at once.
    pub(super) fn note_waiting(&mut self, id: u64) {
        if let Some(slot) = self.slots.open.get_mut(&id) {
            slot.waiting = true;
            self.slots.waiting += 1;
        }
    }

    /// Records a slot's outcome, unless the slot has been closed because it was cancelled.
    pub(super) fn finish(&mut self, id: u64, outcome: Outcome, took: Duration, now: Instant) {
        if let Some(receipt) = self.slots.vacate(id) {
            self.window.count_finished(took, now);
            self.totals.add(&outcome, took);
            self.settle(receipt, outcome);
        }
    }

    /// Closes a slot and gives its message no outcome, so that the broker delivers it again.
    pub(super) fn abandon(&mut self, id: u64) {
        self.slots.vacate(id);
        self.slots.open.remove(&id);
    }

    /// Closes every slot, ends any trial, and returns the tasks to abort.
    pub(super) fn abandon_all(&mut self) -> Vec<AbortHandle> {
        self.suspects.isolation = None;
        std::mem::take(&mut self.slots.open).into_values().map(|slot| slot.task).collect()
    }

    /// Handlers that take microseconds run faster in one slot than when threads contend for them.
    fn most_slots(&self, extra: usize) -> usize {
        let allowed = self.settings.concurrency + extra;
        if self.window.handlers_are_quick() { allowed.min(self.slots.waiting + 1) } else { allowed }
    }
}

impl Slots {
    /// Takes a slot's message from it.
    fn vacate(&mut self, id: u64) -> Option<Receipt> {
        let slot = self.open.get_mut(&id)?;
        self.waiting -= usize::from(std::mem::take(&mut slot.waiting));
        self.running -= usize::from(slot.running.is_some());
        slot.running.take()
    }
}

/// Settling, and handing back.
impl State {
    pub(super) fn settle(&mut self, receipt: Receipt, outcome: Outcome) {
        self.suspects.held.remove(&receipt);
        let kind = if matches!(outcome, Outcome::Done) { &mut self.acks } else { &mut self.copies };
        kind.push(Settlement::new(receipt, outcome));
    }

    /// Requeues the failed settlements left in `batch`, and refills it with the next ones.
    pub(super) fn exchange(&mut self, kind: Settling, batch: &mut Vec<Settlement>, max: usize) {
        match kind {
            Settling::Acks => self.acks.exchange(batch, max),
            Settling::Copies => self.copies.exchange(batch, max),
        }
    }

    /// Hands back the chosen messages, and cancels the handlers of those that are running.
    /// Says how many it cancelled.
    pub(super) fn release(&mut self, chosen: impl Fn(&Receipt) -> bool) -> usize {
        self.release_unstarted(&chosen);
        let running =
            self.slots.open.iter().filter(|(_, it)| it.running.as_ref().is_some_and(&chosen));
        let cancelled = Vec::from_iter(running.map(|(id, _)| *id));
        for &id in &cancelled {
            self.slots.vacate(id).into_iter().for_each(|held| self.settle(held, Outcome::Release));
            self.slots.open.remove(&id).into_iter().for_each(|slot| slot.task.abort());
        }
        cancelled.len()
    }

    /// Changes the brakes, and hands back whatever may then not start.
    pub(super) fn brake(&mut self, change: impl FnOnce(&mut Brakes)) {
        self.with_new_window(|state| change(&mut state.brakes));
    }

    fn with_new_window(&mut self, change: impl FnOnce(&mut Self)) {
        let wanted_before = self.wanted();
        change(self);
        if self.wanted() != wanted_before {
            // Now and not at the next fetch, since a wait from before may still be under way.
            self.effects.set_window = Some(self.wanted());
        }
        self.release_unwanted();
    }

    /// Hands back what has not started, if nothing may start. A suspect on trial is then the only
    /// message that a crash is counted against.
    fn release_unwanted(&mut self) {
        if self.wanted() == 0 {
            let accused = self.suspects.accused.as_ref().filter(|_| !self.is_held_back());
            let kept = accused.map(|accused| accused.receipt.clone());
            self.release_unstarted(|receipt| Some(receipt) != kept.as_ref());
        }
    }

    fn release_unstarted(&mut self, chosen: impl Fn(&Receipt) -> bool) {
        let buffered = std::mem::take(&mut self.buffered).into_iter();
        let (mut released, kept): (VecDeque<_>, _) = buffered.partition(|it| chosen(&it.receipt));
        self.buffered = kept;
        released.extend(self.suspects.accused.take_if(|accused| chosen(&accused.receipt)));
        released.into_iter().for_each(|held| self.settle(held.receipt, Outcome::Release));
    }

    fn is_held_back(&self) -> bool {
        self.brakes.paused || self.brakes.stopping || self.brakes.throttle == Throttle::Full
    }
}

/// Leases.
impl State {
    pub(super) fn leased_until(&self) -> Instant {
        self.leased_until
    }

    pub(super) fn receipts(&self) -> Vec<Receipt> {
        let unstarted = self.buffered.iter().chain(&self.suspects.accused).map(|it| &it.receipt);
        let running = self.slots.open.values().filter_map(|slot| slot.running.as_ref());
        let unsettled = self.acks.receipts().chain(self.copies.receipts());
        unstarted.chain(running).chain(unsettled).cloned().collect()
    }

    /// Records a renewal that started at `began`, and returns how many handlers it cancelled.
    pub(super) fn renewed(&mut self, began: Instant, lost: &BTreeSet<Receipt>) -> usize {
        self.leased_until = self.leased_until.max(began + self.settings.lease);
        if lost.is_empty() { 0 } else { self.release(|receipt| lost.contains(receipt)) }
    }

    /// Lets the renewal task sleep if nothing was fetched since `leased_until` was `seen`.
    pub(super) fn let_renewal_sleep(&mut self, seen: Instant) -> bool {
        self.asleep.renewal = self.is_empty() && self.leased_until == seen;
        self.asleep.renewal
    }
}

/// Suspects.
impl State {
    fn admit_suspect(&mut self, suspect: Delivery) {
        let crashes = suspect.envelope.crashes();
        let outcome = if suspect.redeliveries > 0 {
            // The copy is sent outside any pack, since a pack's messages share one crash count.
            crashes::copy(suspect.envelope, Duration::ZERO)
        } else if crashes < crashes::TO_RUN_ALONE {
            let Suspects { held, company, .. } = &mut self.suspects;
            let own = crashes::company(crashes, self.settings.concurrency);
            *company = if held.is_empty() { own } else { own.min(*company) };
            if held.len() < *company {
                held.insert(suspect.receipt.clone());
                return self.buffered.push_back(suspect);
            }
            Outcome::Release
        } else if self.suspects.isolation.is_some() {
            Outcome::Release
        } else if let Some(Ok(alone)) =
            self.settings.isolation.clone().map(|it| it.try_lock_owned())
        {
            (self.suspects.isolation, self.suspects.accused) = (Some(alone), Some(suspect));
            (self.effects.set_window, self.effects.wake_trial) = (Some(0), true);
            return;
        } else {
            crashes::copy(suspect.envelope, ADJOURNMENT)
        };
        self.settle(suspect.receipt, outcome);
    }

    /// The suspect that waits for its trial. One whose lease is lost meanwhile is released.
    pub(super) fn accused(&mut self) -> &mut Option<Delivery> {
        &mut self.suspects.accused
    }

    pub(super) fn end_trial(&mut self) {
        self.with_new_window(|state| state.suspects.isolation = None);
    }
}

/// What the tasks wait for.
impl State {
    pub(super) fn brakes(&self) -> Brakes {
        self.brakes
    }

    pub(super) fn running(&self) -> usize {
        self.slots.running
    }

    pub(super) fn unsettled(&self) -> usize {
        self.acks.len() + self.copies.len()
    }

    /// How many retries, dead letters and releases the broker has yet to store.
    pub(super) fn copies(&self) -> usize {
        self.copies.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.buffered.len() + self.running() + self.unsettled() == 0
            && self.suspects.accused.is_none()
    }

    /// Makes a later change wake the tasks that are waiting in `Consumer::until`.
    pub(super) fn watch(&mut self) {
        self.asleep.watchers = true;
    }

    pub(super) fn take_window(&mut self) -> Option<usize> {
        self.effects.set_window.take()
    }

    pub(super) fn take_effects(&mut self) -> Effects {
        // While the buffer is long there is no room to fetch, so nobody need wake after each message.
        let is_news = self.suspects.isolation.is_some()
            || self.brakes.stopping
            || self.window.has_drained(self.buffered.len());
        Effects {
            wake_acks: self.acks.take_wake_up(),
            wake_copies: self.copies.take_wake_up(),
            wake_watchers: is_news && std::mem::take(&mut self.asleep.watchers),
            ..std::mem::take(&mut self.effects)
        }
    }
}
