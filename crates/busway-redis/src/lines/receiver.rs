use std::time::Duration;

use busway_core::async_trait;
use busway_core::transport::{
    BrokerError, Delivery, Outcome, Receipt, Receiver, Renewal, Runtime, Settlement, Successor,
};

use super::{Lines, entry};
use crate::queue::{Calls, script};
use crate::receiver::{RedisReceiver, Repair};
use crate::server::{Lane, is_missing};

const FINISH: &str =
    script!("allow-oom", "../receiver/leases.lua", "../queue/hold.lua", "line.lua", "finish.lua");

/// A queue's receiver, except that finishing a message releases the next one of its line.
pub(super) struct LinesReceiver {
    list: Lines,
    firsts: RedisReceiver,
}

/// A delivery that leaves the front of its line, with the payloads that take its place.
struct Departure<'a> {
    receipt: &'a Receipt,
    key: &'a str,
    successors: Vec<Vec<u8>>,
}

impl LinesReceiver {
    pub(super) fn new(list: Lines, lease: Duration) -> Self {
        let firsts = RedisReceiver::new(list.0.clone(), lease, Repair::ByCaller);
        Self { list, firsts }
    }

    fn departure(Settlement { receipt, outcome, .. }: &Settlement) -> Option<Departure<'_>> {
        let key = receipt.token()?;
        let successors = match outcome {
            Outcome::Release => return None,
            Outcome::Done => Vec::new(),
            Outcome::Replace { original, successors } => {
                let retries = successors.iter().filter_map(|successor| {
                    let Successor::Retry { after, stamp } = successor else { return None };
                    let mut copy = original.clone();
                    copy.headers.merge(stamp);
                    Some(entry::wrap(key, &copy, *after))
                });
                retries.collect()
            }
        };
        Some(Departure { receipt, key, successors })
    }

    async fn finish(&self, mut departures: Vec<Departure<'_>>) -> Result<(), BrokerError> {
        let queue = &self.list.0;
        while !departures.is_empty() {
            let mut calls = Calls::new(FINISH);
            for Departure { receipt, key, successors } in &departures {
                let call = calls.with_room(queue, successors.iter().map(Vec::len).sum());
                call.arg(self.firsts.fence(receipt)).arg(key).arg(successors.len());
                for payload in successors {
                    call.arg(payload);
                }
            }
            let put_off: Vec<Vec<bool>> =
                queue.server.query_all(Lane::Control, calls.finish()).await?;
            let mut put_off = put_off.into_iter().flatten();
            departures.retain(|_| put_off.next() == Some(true));
        }
        Ok(())
    }
}

#[async_trait]
impl Receiver for LinesReceiver {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        Ok(unwrap(self.list.healing(|| self.firsts.fetch(max)).await?))
    }

    async fn wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        match self.firsts.wait(max, poll).await {
            // The fetch that follows creates the list again.
            Err(error) if is_missing(&error) => Ok(Vec::new()),
            found => Ok(unwrap(found?)),
        }
    }

    async fn renew(&self, receipts: &[Receipt], on: Runtime) -> Result<Renewal, BrokerError> {
        match on {
            Runtime::Application => self.list.healing(|| self.firsts.renew(receipts, on)).await,
            Runtime::Standby => self.firsts.renew(receipts, on).await,
        }
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        let departures = batch.iter().filter_map(Self::departure).collect();
        match self.finish(departures).await {
            // The consumer group is gone with all its leases, so none of these receipts is ours.
            Err(error) if is_missing(&error) => {}
            result => result?,
        }
        let releases = batch.iter().filter(|it| matches!(it.outcome, Outcome::Release));
        let releases: Vec<_> = releases.cloned().collect();
        if !releases.is_empty() {
            self.firsts.settle(&releases).await?;
        }
        Ok(())
    }

    async fn close(&self) -> Result<(), BrokerError> {
        self.firsts.close().await
    }
}

/// Each receipt carries its line's key, since a script would have to load the body to find it.
fn unwrap(entries: Vec<Delivery>) -> Vec<Delivery> {
    let message = |Delivery { mut envelope, receipt, redeliveries, .. }| {
        let key = entry::unwrap(&mut envelope);
        Delivery::new(envelope, receipt.with_token(key), redeliveries)
    };
    entries.into_iter().map(message).collect()
}
