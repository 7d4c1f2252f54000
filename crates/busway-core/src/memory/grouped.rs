use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::queue::{Queue, State};
use super::receiver::MemoryReceiver;
use crate::clock::Clock;
use crate::envelope::Envelope;
use crate::store::{
    Answer, BrokerError, Delivery, Depth, GroupChange, GroupedEntry, Outcome, Peek, Receipt,
    Receiver, Renewal, Runtime, Scheduled, Settlement, Successor,
};

/// The header in which the first message of a group carries the group's name through the queue.
const GROUP: &str = "\0group";

/// A queue of each group's first message, and the messages behind each with their delays.
#[derive(Default)]
pub(super) struct GroupedList {
    firsts: Arc<Queue>,
    behind: Mutex<Behind>,
}

type Behind = HashMap<String, VecDeque<(Duration, Envelope)>>;

impl GroupedList {
    pub(super) fn receiver(self: Arc<Self>, lease: Duration) -> Box<dyn Receiver> {
        let firsts = MemoryReceiver { queue: Arc::clone(&self.firsts), lease };
        Box::new(GroupedReceiver { list: self, firsts })
    }

    pub(super) fn append(&self, messages: &[GroupedEntry]) {
        self.firsts.change(|firsts| {
            let mut behind = self.behind.lock();
            for GroupedEntry { group: key, envelope } in messages {
                let mut envelope = envelope.clone();
                envelope.headers.push(GROUP, key);
                if let Some(line) = behind.get_mut(key) {
                    line.push_back((Duration::ZERO, envelope));
                } else {
                    behind.insert(key.clone(), VecDeque::new());
                    firsts.add(envelope, Instant::now(), Duration::ZERO);
                }
            }
        });
    }

    pub(super) fn change(&self, change: &GroupChange) -> Answer {
        self.firsts.change(|firsts| {
            let (mut behind, group, now) = (self.behind.lock(), change.group(), Instant::now());
            let Some(line) = behind.get_mut(group) else { return Answer::Absent };
            match change {
                GroupChange::Advance { first, more, .. } => {
                    let name = || format!("\0{}", Clock::system().new_id());
                    let is_first = |it: &&mut Envelope| it.headers.get(GROUP) == Some(group);
                    let Some(first) = firsts.leased(first).filter(is_first) else {
                        return Answer::Absent;
                    };
                    let mut names = vec![name()];
                    first.headers.set(GROUP, &names[0]);
                    for (delay, mut envelope) in line.drain(..line.len().min(*more)) {
                        envelope.headers.set(GROUP, names.push_mut(name()));
                        firsts.add(envelope, now, delay);
                    }
                    behind.extend(names.into_iter().map(|name| (name, VecDeque::new())));
                    advance(firsts, &mut behind, group);
                    Answer::Made
                }
                GroupChange::Wake(_) => {
                    let first = firsts.cancel(group);
                    first.map(|(_, first)| firsts.add(first, now, Duration::ZERO)).is_some().into()
                }
                GroupChange::Clear(_) => {
                    let had_any = !std::mem::take(line).is_empty();
                    let first = firsts.cancel(group).and_then(|_| behind.remove(group));
                    (had_any || first.is_some()).into()
                }
            }
        })
    }

    pub(super) fn peek(&self, which: Peek<'_>, now: SystemTime) -> Vec<Scheduled> {
        let (firsts, behind) = (self.firsts.lock(), self.behind.lock());
        let key = which.key.unwrap_or_default();
        if which.counts_groups {
            let named = behind.iter().filter(|(it, _)| !it.starts_with('\0') && it.contains(key));
            let mut groups = Vec::from_iter(named.map(|(name, line)| (Reverse(line.len()), name)));
            groups.sort_unstable();
            let counted = |(Reverse(behind), name): (Reverse<usize>, &String)| {
                Scheduled::group(name.clone(), behind as u64 + 1)
            };
            return groups.into_iter().take(which.max).map(counted).collect();
        }
        let first = firsts.keyed(Some(key)).map(|(_, due, first)| (due - Instant::now(), first));
        let rest = behind.get(key).into_iter().flatten().map(|(delay, next)| (*delay, next));
        let shown = |(delay, envelope): (Duration, &Envelope)| {
            let mut envelope = envelope.clone();
            envelope.headers.remove(GROUP);
            Scheduled::new(key.to_owned(), now + delay, envelope)
        };
        first.chain(rest).take(which.max).map(shown).collect()
    }

    pub(super) fn depth(&self) -> Depth {
        let depth = self.firsts.change(|firsts| firsts.depth(Instant::now()));
        let behind: usize = self.behind.lock().values().map(VecDeque::len).sum();
        Depth { ready: depth.ready + behind as u64, ..depth }
    }

    /// Empties every group, and gives its messages in their order.
    pub(super) fn take_all(&self) -> Vec<GroupedEntry> {
        let mut firsts = self.firsts.lock();
        let behind = std::mem::take(&mut *self.behind.lock()).into_values().flatten();
        let keyed = |mut envelope: Envelope| {
            let key = envelope.headers.get(GROUP).unwrap_or_default().to_owned();
            envelope.headers.remove(GROUP);
            GroupedEntry::new(key, envelope)
        };
        firsts.take_all().into_iter().chain(behind.map(|(_, it)| it)).map(keyed).collect()
    }

    fn settle(&self, firsts: &mut State, Settlement { receipt, outcome }: &Settlement) {
        let now = Instant::now();
        if matches!(outcome, Outcome::Release) {
            return firsts.settle(receipt, outcome, now);
        }
        let Some(settled) = firsts.remove(receipt) else { return };
        let (mut behind, key) =
            (self.behind.lock(), settled.headers.get(GROUP).unwrap_or_default());
        let Some(line) = behind.get_mut(key) else { return };
        if let Outcome::Replace { successors, .. } = outcome {
            for successor in successors.iter().rev() {
                if let Successor::Retry { after, stamp } = successor {
                    let mut copy = settled.clone();
                    copy.headers.merge(stamp);
                    line.push_front((*after, copy));
                }
            }
        }
        advance(firsts, &mut behind, key);
    }
}

/// Makes the next message the first of its group, or removes the group if it is empty. A first that
/// is delayed has the group as its key, by which it can be woken.
fn advance(firsts: &mut State, behind: &mut Behind, group: &str) {
    match behind.get_mut(group).and_then(VecDeque::pop_front) {
        Some((Duration::ZERO, next)) => firsts.add(next, Instant::now(), Duration::ZERO),
        Some((delay, next)) => {
            _ = firsts.schedule(Some(group.into()), next, Instant::now() + delay)
        }
        None => _ = behind.remove(group),
    }
}

struct GroupedReceiver {
    list: Arc<GroupedList>,
    firsts: MemoryReceiver,
}

#[async_trait]
impl Receiver for GroupedReceiver {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        self.firsts.fetch(max).await.map(without_keys)
    }

    async fn wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        self.firsts.wait(max, poll).await.map(without_keys)
    }

    async fn renew(&self, receipts: &[Receipt], on: Runtime) -> Result<Renewal, BrokerError> {
        self.firsts.renew(receipts, on).await
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        self.list.firsts.change(|firsts| batch.iter().for_each(|s| self.list.settle(firsts, s)));
        Ok(())
    }
}

fn without_keys(mut deliveries: Vec<Delivery>) -> Vec<Delivery> {
    deliveries.iter_mut().for_each(|delivery| delivery.envelope.headers.remove(GROUP));
    deliveries
}
