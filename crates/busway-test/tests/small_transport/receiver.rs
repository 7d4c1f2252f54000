use std::sync::Arc;
use std::time::Duration;

use busway::transport::{
    BrokerError, DeadLetterCursor, Delivery, Outcome, Receipt, Receiver, Remedy, Renewal, Runtime,
    Settlement, Successor,
};
use busway::{async_trait, header};
use tokio::time::{Instant, timeout_at};

use crate::database::{Database, Tables, dead_letter_queue};

pub(crate) struct TableReceiver {
    pub(crate) database: Arc<Database>,
    pub(crate) queue: String,
    pub(crate) lease: Duration,
}

#[async_trait]
impl Receiver for TableReceiver {
    // ANCHOR: fetch
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        self.database.write(|tables| {
            let now = Instant::now();
            let rows = tables.rows.iter_mut();
            let due = rows.filter(|(_, row)| row.queue == self.queue && row.available_at() <= now);
            let deliveries = due.take(max).map(|(&id, row)| {
                let redeliveries = (row.deliveries - row.releases) as u32;
                row.deliveries += 1;
                row.lease = Some(now + self.lease);
                let receipt = Receipt::new(id, row.deliveries);
                Delivery::new(row.envelope.clone(), receipt, redeliveries)
            });
            Ok(deliveries.collect())
        })
    }
    // ANCHOR_END: fetch

    // ANCHOR: wait
    async fn wait(&self, _: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        let next_poll = Instant::now() + poll;
        loop {
            // Listen before looking, or a change between the two is missed.
            let changed = self.database.changed.notified();
            let wake = {
                let tables = self.database.read();
                let times = tables.select(&self.queue).map(|(_, row)| row.available_at());
                times.fold(next_poll, Instant::min)
            };
            if wake <= Instant::now() || timeout_at(wake, changed).await.is_err() {
                return Ok(Vec::new());
            }
        }
    }
    // ANCHOR_END: wait

    // ANCHOR: settle
    async fn renew(&self, receipts: &[Receipt], _: Runtime) -> Result<Renewal, BrokerError> {
        let mut lost = Vec::new();
        self.database.write(|tables| {
            for receipt in receipts {
                match tables.held(receipt) {
                    Some(row) => row.lease = Some(Instant::now() + self.lease),
                    None => lost.push(receipt.clone()),
                }
            }
        });
        Ok(Renewal::except(lost))
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        self.database.write(|tables| batch.iter().for_each(|one| settle_one(tables, one)));
        Ok(())
    }
    // ANCHOR_END: settle
}

// ANCHOR: settle_one
fn settle_one(tables: &mut Tables, Settlement { receipt, outcome, .. }: &Settlement) {
    let Some(row) = tables.held(receipt) else { return };
    match outcome {
        Outcome::Done => drop(tables.rows.remove(&receipt.entry)),
        Outcome::Release => (row.lease, row.releases) = (None, row.releases + 1),
        Outcome::Replace { original, successors } => {
            let own = row.queue.clone();
            for successor in successors {
                let (queue, delay, stamp) = match successor {
                    Successor::Retry { after, stamp } => (own.clone(), *after, stamp),
                    Successor::Dead { stamp } => (dead_letter_queue(&own), Duration::ZERO, stamp),
                };
                let mut copy = (**original).clone();
                copy.headers.merge(stamp);
                tables.insert(&queue, delay, copy);
            }
            tables.rows.remove(&receipt.entry);
        }
    }
}
// ANCHOR_END: settle_one

pub(crate) struct TableCursor {
    pub(crate) database: Arc<Database>,
    pub(crate) queue: String,
    pub(crate) unseen: std::vec::IntoIter<u128>,
}

// ANCHOR: cursor
#[async_trait]
impl DeadLetterCursor for TableCursor {
    async fn next(&mut self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        let tables = self.database.read();
        let letters = self.unseen.by_ref().filter_map(|id| {
            let envelope = tables.rows.get(&id)?.envelope.clone();
            Some(Delivery::new(envelope, Receipt::new(id, 0), 0))
        });
        Ok(letters.take(max).collect())
    }

    async fn settle(&mut self, receipts: &[Receipt], remedy: Remedy) -> Result<(), BrokerError> {
        self.database.write(|tables| {
            for receipt in receipts {
                let Some(mut row) = tables.rows.remove(&receipt.entry) else { continue };
                if remedy == Remedy::Replay {
                    header::CLEARED_BY_REPLAY
                        .iter()
                        .for_each(|name| row.envelope.headers.remove(name));
                    tables.insert(&self.queue, Duration::ZERO, row.envelope);
                }
            }
        });
        Ok(())
    }
}
// ANCHOR_END: cursor
