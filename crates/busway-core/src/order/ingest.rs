//! Moves an ordered endpoint's messages, in order, from its queue to per-key lines in the store.
//!
//! One worker at a time does it, under a claim in the store. The order does not rest on the claim:
//! each ingester starts at the oldest unsettled message, so the first copy of each message to
//! reach its line is in order, and the endpoint's marks skip any later copy.

use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::allowance::Allowance;
use crate::backend::deadline::{self, Backoff, within};
use crate::backend::fingerprint;
use crate::consumer::{Activity, Settings, Status};
use crate::envelope::{Envelope, header};
use crate::error::Error;
use crate::gateway::{Claim, ClaimState, StoreHandle};
use crate::packing::Unpacking;
use crate::priority::Prioritized;
use crate::send::{Sender, names};
use crate::store::{Changes, GroupedEntry};
use crate::transport::{
    Access, BrokerErrorKind, Delivery, Outcome, QueueSpec, Receiver, ReceiverOptions, Settlement,
};

const BATCH: usize = 256;

/// How one turn at ingesting ended.
enum Stint {
    Ended,
    /// Another worker has the claim.
    Taken,
    NoRoom,
}

pub(crate) struct Ingester<F> {
    pub(crate) queue: QueueSpec,
    pub(crate) sender: Arc<Sender>,
    pub(crate) status: Arc<Status>,
    pub(crate) settings: Settings,
    pub(crate) paused: watch::Receiver<Vec<String>>,
    /// Makes sure that a message has an id, or returns the outcome that dead-letters it.
    pub(crate) screen: F,
}

impl<F: Fn(Envelope) -> Result<Envelope, Outcome>> Ingester<F> {
    pub(crate) async fn run(self, stop: CancellationToken) {
        let out_of_time = async {
            stop.cancelled().await;
            tokio::time::sleep(self.settings.shutdown_timeout).await;
        };
        tokio::select! {
            biased;
            () = self.keep_ingesting(&stop) => {}
            () = out_of_time => {}
        }
    }

    async fn keep_ingesting(&self, stop: &CancellationToken) {
        let (mut backoff, mut allowance) = (Backoff::new(), Allowance::default());
        while stop.run_until_cancelled(self.status.until_paused(false)).await.is_some() {
            let stint = self.ingest_while_claimed(stop, &mut allowance).await;
            let error = if let Err(Error::Broker(error)) = &stint { Some(error) } else { None };
            self.status.report(Activity::Ingest, error);
            if error.is_some_and(|error| error.kind() == BrokerErrorKind::Missing) {
                // If this fails, so will the next turn, which reports the error.
                let _ = self.sender.gateway.declare_again(&self.queue).await;
            }
            if matches!(stint, Ok(Stint::Ended | Stint::Taken)) {
                backoff = Backoff::new();
            }
            let pause = match stint {
                Ok(Stint::Taken) => self.settings.poll.min(self.settings.lease / 6),
                _ => backoff.next_pause(),
            };
            stop.run_until_cancelled(tokio::time::sleep(pause)).await;
        }
    }

    fn store(&self) -> Result<&StoreHandle, Error> {
        self.sender.gateway.store("`.ordered()`")
    }

    /// Counts the lines, and says whether they have room.
    async fn has_room(&self, allowance: &mut Allowance) -> Result<bool, Error> {
        let depth = self.store()?.depth_of_lines(&self.queue.name).await?;
        Ok(allowance.recount(depth, self.status.is_circuit_open()))
    }

    /// Ingests for as long as this worker has the claim, is not paused and finds room in the lines.
    async fn ingest_while_claimed(
        &self,
        stop: &CancellationToken,
        allowance: &mut Allowance,
    ) -> Result<Stint, Error> {
        let gateway = &self.sender.gateway;
        let list = self.store()?.lines_of(&self.queue.name);
        let key = fingerprint(&["busway", "ingest", &list]);
        let mut claim = Claim::new(self.store()?, key, gateway.clock.new_id());
        if claim.take(self.settings.lease).await? != ClaimState::Claimed {
            return Ok(Stint::Taken);
        }
        if !self.has_room(allowance).await? {
            claim.free().await?;
            return Ok(Stint::NoRoom);
        }
        let options = ReceiverOptions::new(self.settings.lease).with_access(Access::Exclusive);
        let (name, options) = (&self.queue.name, (options, self.settings.poll));
        let receiver = Prioritized::open(&self.sender, name, options, self.paused.clone()).await?;
        let receiver = Unpacking::new(receiver, name, &self.sender);
        let result = tokio::select! {
            biased;
            () = stop.cancelled() => Ok(()),
            () = self.status.until_paused(true) => Ok(()),
            () = claim.keep(self.settings.lease) => Ok(()),
            result = self.ingest(&receiver, allowance) => result,
        };
        // Whatever is unsettled stays at the head of the queue, whether or not this works.
        let _ = within(deadline::CALL, receiver.close()).await;
        let _ = claim.free().await;
        result.map(|()| Stint::Ended)
    }

    async fn ingest(&self, receiver: &Unpacking, allowance: &mut Allowance) -> Result<(), Error> {
        receiver.set_window(BATCH * 2);
        let mut may_have_more = true;
        while !allowance.may_be_used_up(self.status.is_circuit_open())
            || self.has_room(allowance).await?
        {
            let batch = if may_have_more {
                within(deadline::CALL, receiver.fetch_once(BATCH)).await?
            } else {
                within(
                    self.settings.poll + deadline::CALL,
                    receiver.wait(BATCH, self.settings.poll),
                )
                .await?
            };
            // A fetch is repeated until it is empty, and a wait that only signals is followed by one.
            may_have_more = may_have_more != batch.is_empty() || batch.len() >= BATCH;
            self.status.report(Activity::Ingest, None);
            allowance.add(batch.len(), batch.iter().map(|it| it.envelope.size()).sum());
            self.move_into_lines(receiver, batch).await?;
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }

    async fn move_into_lines(
        &self,
        receiver: &impl Receiver,
        batch: Vec<Delivery>,
    ) -> Result<(), Error> {
        let (mut keyed, mut acks, mut letters) = (Vec::new(), Vec::new(), Vec::new());
        for Delivery { envelope, receipt, .. } in batch {
            match (self.screen)(envelope) {
                Ok(envelope) => {
                    keyed.push(GroupedEntry::new(line_of(&envelope), envelope));
                    acks.push(Settlement { receipt, outcome: Outcome::Done });
                }
                Err(outcome) => letters.push(Settlement { receipt, outcome }),
            }
        }
        if !keyed.is_empty() {
            let (store, list) = (self.store()?, self.store()?.lines_of(&self.queue.name));
            within(deadline::CALL, store.apply_all(Changes::Grouped(&list, &keyed), None)).await?;
        }
        for settlements in [acks, letters].iter().filter(|settlements| !settlements.is_empty()) {
            within(deadline::CALL, receiver.settle(settlements)).await?;
        }
        Ok(())
    }
}

/// The group to join: the partition key, or else the id. One that a store cannot hold is hashed.
pub(crate) fn line_of(envelope: &Envelope) -> String {
    let key = envelope.headers.get(header::PARTITION_KEY).filter(|key| !key.is_empty());
    let key = key.or(envelope.id()).unwrap_or_default();
    match names::check_key("key", key) {
        Ok(()) => key.to_owned(),
        Err(_) => fingerprint(&[key]).to_string(),
    }
}
