use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::MemoryStore;
use super::queue::{Queue, State};
use super::receiver::MemoryReceiver;
use super::transaction::MemoryTransaction;
use crate::envelope::Envelope;
use crate::store::{Connection, Keyed, Lines};
use crate::transport::{
    BrokerError, Delivery, Depth, Outcome, Receipt, Receiver, Settlement, Successor,
};

/// The header in which the first message of a line carries its key through the queue.
const LINE: &str = "\0line";

/// A queue of the first message of each line, and what waits behind each with its delay.
#[derive(Default)]
pub(super) struct List {
    firsts: Arc<Queue>,
    behind: Mutex<HashMap<String, VecDeque<(Duration, Envelope)>>>,
}

impl List {
    pub(super) fn append(&self, messages: &[Keyed]) {
        self.firsts.change(|firsts| {
            let mut behind = self.behind.lock();
            for Keyed { key, envelope } in messages {
                let mut envelope = envelope.clone();
                envelope.headers.push(LINE, key);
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

    /// Empties every line, and gives its messages in their order.
    pub(super) fn take_all(&self) -> Vec<Keyed> {
        let mut firsts = self.firsts.lock();
        let behind = std::mem::take(&mut *self.behind.lock()).into_values().flatten();
        let keyed = |mut envelope: Envelope| {
            let key = envelope.headers.get(LINE).unwrap_or_default().to_owned();
            envelope.headers.remove(LINE);
            Keyed { key, envelope }
        };
        firsts.take_all().into_iter().chain(behind.map(|(_, it)| it)).map(keyed).collect()
    }

    fn settle(&self, firsts: &mut State, Settlement { receipt, outcome }: &Settlement) {
        let now = Instant::now();
        if matches!(outcome, Outcome::Release) {
            return firsts.settle(*receipt, outcome, now);
        }
        let Some(settled) = firsts.remove(*receipt) else { return };
        let (mut behind, key) = (self.behind.lock(), settled.headers.get(LINE).unwrap_or_default());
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

#[async_trait]
impl Lines for MemoryStore {
    async fn append(&self, list: &str, messages: &[Keyed]) -> Result<(), BrokerError> {
        self.lines_of(list).append(messages);
        Ok(())
    }

    async fn append_in(
        &self,
        connection: &mut Connection,
        list: &str,
        messages: &[Keyed],
    ) -> Result<(), BrokerError> {
        MemoryTransaction::of(connection)?.appended.push((list.to_owned(), messages.to_vec()));
        Ok(())
    }

    async fn receiver(
        &self,
        list: &str,
        lease: Duration,
    ) -> Result<Box<dyn Receiver>, BrokerError> {
        let list = self.lines_of(list);
        let firsts = MemoryReceiver { queue: Arc::clone(&list.firsts), lease };
        Ok(Box::new(LinesReceiver { list, firsts }))
    }

    async fn depth(&self, list: &str) -> Result<Depth, BrokerError> {
        Ok(self.lines_of(list).depth())
    }
}

struct LinesReceiver {
    list: Arc<List>,
    firsts: MemoryReceiver,
}

#[async_trait]
impl Receiver for LinesReceiver {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        self.firsts.fetch(max).await.map(without_keys)
    }

    async fn wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        self.firsts.wait(max, poll).await.map(without_keys)
    }

    async fn renew(&self, receipts: &[Receipt]) -> Result<Vec<Receipt>, BrokerError> {
        self.firsts.renew(receipts).await
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        self.list.firsts.change(|firsts| batch.iter().for_each(|s| self.list.settle(firsts, s)));
        Ok(())
    }
}

fn without_keys(mut deliveries: Vec<Delivery>) -> Vec<Delivery> {
    deliveries.iter_mut().for_each(|delivery| delivery.envelope.headers.remove(LINE));
    deliveries
}
