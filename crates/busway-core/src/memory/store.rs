use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::Instant;
use uuid::Uuid;

use super::POLL;
use super::dead_letters::MemoryCursor;
use super::lines::List;
use super::queue::{Queue, State};
use super::receiver::MemoryReceiver;
use super::transaction::Sagas;
use crate::clock::Clock;
use crate::store::{
    Backlog, Lines, MarkAction, MarkChange, MarkState, Scheduled, Store, Transactions,
    WaitingChange,
};
use crate::transport::{BrokerError, DeadLetterCursor, Receiver, Setup};

/// A store in the process. Clones are the same store.
#[derive(Clone)]
pub struct MemoryStore(Arc<Shared>);

struct Shared {
    clock: Clock,
    marks: Mutex<HashMap<Uuid, Mark>>,
    lists: Mutex<HashMap<String, Arc<Queue>>>,
    lines: Mutex<HashMap<String, Arc<List>>>,
    sagas: Sagas,
    /// The latest tick, by bus and schedule.
    ticks: Mutex<HashMap<(String, String), SystemTime>>,
    /// The rule of each schedule, likewise.
    rules: Mutex<HashMap<(String, String), String>>,
}

#[derive(Clone, Copy)]
struct Mark {
    /// Who has the claim, or `None` once the message is done.
    owner: Option<Uuid>,
    until: Instant,
}

impl MemoryStore {
    /// A new, empty store.
    pub fn new() -> Self {
        Self::with_clock(Clock::tokio())
    }

    pub(super) fn with_clock(clock: Clock) -> Self {
        let (marks, lists, ticks, rules, lines, sagas) = Default::default();
        Self(Arc::new(Shared { clock, marks, lists, ticks, rules, lines, sagas }))
    }

    pub(super) fn clock(&self) -> &Clock {
        &self.0.clock
    }

    pub(super) fn saga_table(&self) -> &Sagas {
        &self.0.sagas
    }

    pub(super) fn change_marks(&self, changes: impl Iterator<Item = MarkChange>) -> Vec<MarkState> {
        let (mut marks, now) = (self.0.marks.lock(), Instant::now());
        let apply = |MarkChange { key, owner, action }| {
            let holder = marks.get(&key).filter(|mark| mark.until > now).map(|mark| mark.owner);
            match (action, holder) {
                (MarkAction::Complete(retention), _) => {
                    marks.insert(key, Mark { owner: None, until: now + retention });
                    MarkState::Done
                }
                (_, Some(None)) => MarkState::Done,
                (_, Some(Some(other))) if other != owner => MarkState::Busy,
                (MarkAction::Claim(lease), _) => {
                    marks.insert(key, Mark { owner: Some(owner), until: now + lease });
                    MarkState::Claimed
                }
                (MarkAction::Free, _) => {
                    marks.remove(&key);
                    MarkState::Busy
                }
            }
        };
        changes.map(apply).collect()
    }

    pub(super) fn lines_of(&self, list: &str) -> Arc<List> {
        Arc::clone(self.0.lines.lock().entry(list.to_owned()).or_default())
    }

    pub(super) fn list(&self, bus: &str) -> Arc<Queue> {
        Arc::clone(self.0.lists.lock().entry(bus.to_owned()).or_default())
    }

    pub(super) fn apply(&self, bus: &str, list: &mut State, change: &WaitingChange) -> bool {
        match change {
            WaitingChange::Add { key, due, envelope } => {
                let delay = due.delay(self.0.clock.now());
                list.schedule(key.clone(), envelope.clone(), Instant::now() + delay)
            }
            WaitingChange::Cancel { key } => list.cancel(key).is_some(),
            WaitingChange::Tick { name, tick, envelope } => {
                let mut ticks = self.0.ticks.lock();
                let latest = ticks.entry((bus.to_owned(), name.clone())).or_insert(*tick);
                let is_new = *tick > *latest;
                if is_new {
                    *latest = *tick;
                    let delay = self.0.clock.until(*tick);
                    list.add(envelope.clone(), Instant::now(), delay);
                }
                is_new
            }
        }
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn prepare(&self, _: Setup) -> Result<(), BrokerError> {
        Ok(())
    }

    async fn mark(&self, changes: &[MarkChange]) -> Result<Vec<MarkState>, BrokerError> {
        Ok(self.change_marks(changes.iter().copied()))
    }

    async fn purge(&self, max: usize) -> Result<usize, BrokerError> {
        let now = Instant::now();
        let marks = self.0.marks.lock().extract_if(|_, mark| mark.until <= now).take(max).count();
        Ok(marks + self.0.sagas.purge(max - marks, now))
    }

    async fn change_waiting(
        &self,
        bus: &str,
        changes: &[WaitingChange],
    ) -> Result<Vec<bool>, BrokerError> {
        Ok(self.list(bus).change(|list| changes.iter().map(|c| self.apply(bus, list, c)).collect()))
    }

    async fn record_rule(
        &self,
        bus: &str,
        name: &str,
        rule: &str,
        latest: SystemTime,
    ) -> Result<(), BrokerError> {
        let schedule = (bus.to_owned(), name.to_owned());
        let earlier = self.0.rules.lock().insert(schedule.clone(), rule.to_owned());
        if earlier.is_some_and(|earlier| earlier != rule) {
            self.0.ticks.lock().entry(schedule).and_modify(|tick| *tick = latest.max(*tick));
        }
        Ok(())
    }

    async fn backlogs(&self) -> Result<Vec<Backlog>, BrokerError> {
        let mut counts = BTreeMap::<String, u64>::new();
        for (bus, list) in &*self.0.lists.lock() {
            let depth = list.change(|list| list.depth(Instant::now()));
            *counts.entry(bus.clone()).or_default() += depth.unfinished() + depth.dead;
        }
        for (name, list) in &*self.0.lines.lock() {
            let bus = name.rsplit_once('/').map_or("", |(bus, _)| bus);
            *counts.entry(bus.to_owned()).or_default() += list.depth().unfinished();
        }
        counts.retain(|_, messages| *messages > 0);
        Ok(counts.into_iter().map(|(bus, messages)| Backlog { bus, messages }).collect())
    }

    async fn move_backlog(&self, from: &str, to: &str, _: usize) -> Result<usize, BrokerError> {
        let list = std::mem::take(&mut *self.list(from).lock());
        let mut moved = self.list(to).change(|own| own.absorb(list));
        let names = Vec::from_iter(self.0.lines.lock().keys().cloned());
        for (bus, name) in names.iter().filter_map(|list| list.rsplit_once('/')) {
            if bus == from {
                let messages = self.lines_of(&format!("{from}/{name}")).take_all();
                moved += messages.len();
                self.lines_of(&format!("{to}/{name}")).append(&messages);
            }
        }
        move_schedules(&mut self.0.ticks.lock(), from, to);
        move_schedules(&mut self.0.rules.lock(), from, to);
        Ok(moved)
    }

    async fn waiting(&self, bus: &str, lease: Duration) -> Result<Box<dyn Receiver>, BrokerError> {
        Ok(Box::new(MemoryReceiver { queue: self.list(bus), lease }))
    }

    fn lines(&self) -> Option<&dyn Lines> {
        Some(self)
    }

    fn transactions(&self) -> Option<&dyn Transactions> {
        Some(self)
    }

    fn poll(&self) -> Duration {
        POLL
    }

    async fn scheduled(&self, bus: &str, max: usize) -> Result<Vec<Scheduled>, BrokerError> {
        let (instant, time) = (Instant::now(), self.0.clock.now());
        let list = self.list(bus);
        let list = list.lock();
        let scheduled = list.keyed().take(max).map(|(key, due, envelope)| Scheduled {
            key: key.to_owned(),
            due: time + due.saturating_duration_since(instant)
                - instant.saturating_duration_since(due),
            envelope: envelope.clone(),
        });
        Ok(scheduled.collect())
    }

    async fn parked(&self, bus: &str) -> Result<Box<dyn DeadLetterCursor>, BrokerError> {
        Ok(MemoryCursor::open(self.list(bus)))
    }
}

fn move_schedules<T>(schedules: &mut HashMap<(String, String), T>, from: &str, to: &str) {
    for ((_, name), value) in Vec::from_iter(schedules.extract_if(|(bus, _), _| bus == from)) {
        schedules.entry((to.to_owned(), name)).or_insert(value);
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}
