use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::queue::{Queue, State};
use super::receiver::MemoryReceiver;
use crate::envelope::Envelope;
use crate::store::{
    BrokerError, Delivery, Depth, GroupedEntry, Outcome, Receipt, Receiver, Renewal, Runtime,
    Settlement, Successor,
};

/// The header in which the first message of a group carries the group's name through the queue.
const GROUP: &str = "\0group";

/// A queue of each group's first message, and the messages behind each with their delays.
#[derive(Default)]
pub(super) struct GroupedList {
    firsts: Arc<Queue>,
    behind: Mutex<HashMap<String, VecDeque<(Duration, Envelope)>>>,
}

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
        match line.pop_front() {
            Some((delay, next)) => firsts.add(next, now, delay),
            None => _ = behind.remove(key),
        }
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
