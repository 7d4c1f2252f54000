use std::collections::HashMap;
use std::time::Duration;

use busway_core::async_trait;
use busway_core::transport::{
    BrokerError, Delivery, Outcome, Receipt, Receiver, Settlement, Successor,
};
use parking_lot::Mutex;

use super::{List, entry};
use crate::queue::{Calls, script};
use crate::receiver::{RedisReceiver, Repair, is_missing};
use crate::server::Lane;

const FINISH: &str =
    script!("allow-oom", "../receiver/leases.lua", "../queue/hold.lua", "line.lua", "finish.lua");

/// A queue's receiver, except that finishing a message lets the next of its line in.
pub(super) struct LinesReceiver {
    list: List,
    firsts: RedisReceiver,
    /// The line of each unsettled delivery. A script would have to load the body to find it.
    keys: Mutex<HashMap<Receipt, String>>,
}

/// A delivery that leaves the front of its line, with the payloads that take its place.
struct Ending {
    receipt: Receipt,
    key: String,
    successors: Vec<Vec<u8>>,
}

impl LinesReceiver {
    pub(super) fn new(list: List, lease: Duration) -> Self {
        let firsts = RedisReceiver::new(list.0.clone(), lease, Repair::ByCaller);
        Self { list, firsts, keys: Mutex::default() }
    }

    fn unwrap(&self, mut deliveries: Vec<Delivery>) -> Vec<Delivery> {
        let keys = deliveries.iter_mut().map(|it| (it.receipt, entry::unwrap(&mut it.envelope)));
        self.keys.lock().extend(keys);
        deliveries
    }

    fn ending(&self, Settlement { receipt, outcome }: &Settlement) -> Option<Ending> {
        let key = self.keys.lock().get(receipt)?.clone();
        let successors = match outcome {
            Outcome::Release => return None,
            Outcome::Done => Vec::new(),
            Outcome::Replace { original, successors } => {
                let retries = successors.iter().filter_map(|successor| {
                    let Successor::Retry { after, stamp } = successor else { return None };
                    let mut copy = original.clone();
                    copy.headers.merge(stamp);
                    Some(entry::wrap(&key, &copy, *after))
                });
                retries.collect()
            }
        };
        Some(Ending { receipt: *receipt, key, successors })
    }

    async fn finish(&self, mut endings: Vec<Ending>) -> Result<(), BrokerError> {
        let queue = &self.list.0;
        while !endings.is_empty() {
            let mut calls = Calls::new(FINISH);
            for Ending { receipt, key, successors } in &endings {
                let call = calls.with_room(queue, successors.iter().map(Vec::len).sum());
                call.arg(self.firsts.fence(*receipt)).arg(key).arg(successors.len());
                for payload in successors {
                    call.arg(payload);
                }
            }
            let put_off: Vec<Vec<bool>> =
                queue.server.query_all(Lane::Control, calls.finish()).await?;
            let mut put_off = put_off.into_iter().flatten();
            endings.retain(|_| put_off.next() == Some(true));
        }
        Ok(())
    }
}

#[async_trait]
impl Receiver for LinesReceiver {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        Ok(self.unwrap(self.list.healing(|| self.firsts.fetch(max)).await?))
    }

    async fn wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        match self.firsts.wait(max, poll).await {
            // The fetch that follows creates the list again.
            Err(error) if is_missing(&error) => Ok(Vec::new()),
            found => Ok(self.unwrap(found?)),
        }
    }

    async fn renew(&self, receipts: &[Receipt]) -> Result<Vec<Receipt>, BrokerError> {
        self.list.healing(|| self.firsts.renew(receipts)).await
    }

    async fn renew_on_standby(&self, receipts: &[Receipt]) -> Result<Vec<Receipt>, BrokerError> {
        self.firsts.renew_on_standby(receipts).await
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        let endings = batch.iter().filter_map(|settlement| self.ending(settlement)).collect();
        match self.finish(endings).await {
            // With the group went every lease, so none of these receipts is ours.
            Err(error) if is_missing(&error) => {}
            result => result?,
        }
        let releases = batch.iter().filter(|it| matches!(it.outcome, Outcome::Release));
        let releases: Vec<_> = releases.cloned().collect();
        if !releases.is_empty() {
            self.firsts.settle(&releases).await?;
        }
        let mut keys = self.keys.lock();
        for settlement in batch {
            keys.remove(&settlement.receipt);
        }
        Ok(())
    }

    async fn close(&self) -> Result<(), BrokerError> {
        self.firsts.close().await
    }
}
