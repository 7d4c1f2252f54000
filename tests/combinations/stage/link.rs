//! A process's way to the broker and the store, on which the faults happen.

use std::any::TypeId;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use busway::store::{Connection, Transaction};
use busway::transport::{Accepted, BrokerError, Outgoing, Transport};
use busway::{Envelope, async_trait, header};

use super::process::Role;
use super::reader::Reader;
use super::record::Cut;
use super::{Ledger, Process};
use crate::options::Ordered;
use crate::workload::messages::{Body, SUBJECT};
use busway_test::tap::{Answer, StoreCall, StoreTap, Tap};

/// Far more calls than a case needs. A loop that takes no time would otherwise stop the clock.
pub(super) const MAX_TRAFFIC: usize = 200_000;

/// A kind of call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Send,
    /// A fetch, a wait or a renewal.
    Read,
    Settle,
    Store(StoreCall),
    /// As `Read`, on a list in the store.
    ReadList,
    SettleList,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Moment {
    Before(Step),
    After(Step),
}

impl Step {
    pub(crate) fn is_on_store(self) -> bool {
        matches!(self, Self::Store(_) | Self::ReadList | Self::SettleList)
    }
}

impl Process {
    /// Gives each fault its chance, on a call's way there or back.
    pub(super) async fn pass(&self, moment: Moment) -> Answer<()> {
        let faults = self.stage.case.faults.iter().filter(|_| self.role != Role::Auditor);
        let lag: Duration = faults.clone().map(|fault| fault.lag(self)).sum();
        if !lag.is_zero() {
            tokio::time::sleep(lag).await;
        }
        if self.fuses.lock().contains(&moment) {
            self.crash(format_args!("at {moment:?}"));
        }
        self.unless_dead().await;
        self.stage.record().traffic += 1;
        if self.stage.record().traffic > MAX_TRAFFIC {
            pending::<()>().await;
        }
        if !faults.clone().any(|fault| fault.cuts(self, moment)) {
            return Ok(());
        }
        let mut record = self.stage.record();
        let is_same = |cut: &Cut| (cut.process, cut.moment) == (self.number, moment);
        let at = match record.cuts.iter().rev().take(4).any(is_same) {
            true => record.now(),
            false => record.tell(format_args!("{self} is cut off {moment:?}, and may be again")),
        };
        record.cuts.push(Cut { at, process: self.number, moment });
        Err(match moment {
            Moment::Before(_) => BrokerError::unavailable("the server is down"),
            Moment::After(_) => BrokerError::unknown("the answer was lost"),
        })
    }

    /// How many copies of each message the broker is to store.
    fn copies(&self, batch: &[Outgoing], keeps_key_order: bool) -> Vec<usize> {
        let mut refused = Vec::new();
        let copies = batch.iter().map(|message| {
            let key = message.envelope.headers.get(header::PARTITION_KEY);
            let line = key.filter(|_| keeps_key_order).map(|key| (&message.destination, key));
            let faults = self.stage.case.faults.iter();
            let copies = faults.map(|fault| fault.copies(self, message)).product();
            if copies == 0 {
                refused.extend(line);
            }
            // A transport that promises it takes nothing of a key after it has refused some.
            if line.is_some_and(|line| refused.contains(&line)) { 0 } else { copies }
        });
        copies.collect()
    }

    /// Notes the jobs in an envelope, which the broker has stored `copies` times.
    fn note_jobs(&self, envelope: &Envelope, copies: usize) {
        let mut record = self.stage.record();
        for message in envelope.unpack().unwrap_or_else(|| vec![envelope.clone()]) {
            if let Some(Body { job, .. }) = Body::of(&message) {
                record.jobs_by_id.insert(message.id().unwrap_or_default().to_owned(), job);
                if copies > 0 {
                    *record.stored.entry(job).or_default() += copies;
                }
            }
        }
    }

    async fn send_copies(
        &self,
        inner: &dyn Transport,
        batch: &[Outgoing],
    ) -> Answer<Vec<Answer<Accepted>>> {
        self.pass(Moment::Before(Step::Send)).await?;
        let copies = self.copies(batch, inner.capabilities().keeps_key_order);
        let mut taken = Vec::new();
        for (message, &copies) in batch.iter().zip(&copies) {
            // A worker may have the message before the broker's answer is here.
            self.note_jobs(&message.envelope, 0);
            let mut message = message.clone();
            self.stage.case.faults.iter().for_each(|fault| fault.tamper(&mut message));
            taken.extend(std::iter::repeat_n(message, copies));
        }
        let mut answers =
            if taken.is_empty() { Vec::new() } else { inner.send(&taken, None).await };
        for (message, _) in taken.iter().zip(&answers).filter(|(_, answer)| answer.is_ok()) {
            self.note_jobs(&message.envelope, 1);
        }
        if copies.contains(&0) {
            self.stage
                .record()
                .tell(format_args!("{self} finds a queue full: it takes {copies:?}"));
        }
        self.pass(Moment::After(Step::Send)).await?;
        let full = || Err(BrokerError::unavailable("the queue is full"));
        Ok(copies
            .into_iter()
            .map(|copies| answers.drain(..copies).next().unwrap_or_else(full))
            .collect())
    }
}

#[async_trait]
impl Tap for Process {
    async fn send(&self, inner: &dyn Transport, batch: &[Outgoing]) -> Vec<Answer<Accepted>> {
        self.send_copies(inner, batch).await.unwrap_or_else(|error| vec![Err(error); batch.len()])
    }
}

#[async_trait]
impl StoreTap for Process {
    async fn before(&self, call: StoreCall) -> Answer<()> {
        if call == StoreCall::Append {
            let mut record = self.stage.record();
            let now = record.now();
            record.appends.push(now);
        }
        self.pass(Moment::Before(Step::Store(call))).await
    }

    async fn after(&self, call: StoreCall) -> Answer<()> {
        self.pass(Moment::After(Step::Store(call))).await
    }

    fn reader(self: Arc<Self>, list: &str, _: Duration) -> Arc<dyn Tap> {
        // A worker that is not ordered only relays what is left in the lines.
        let runs_them = self.options.has::<Ordered>() && list.rsplit('/').next() == Some(SUBJECT);
        Reader::tap(&self, true, runs_them)
    }

    fn wrap(&self, transaction: Box<dyn Transaction>) -> Box<dyn Transaction> {
        match self.stage.is_simulated() {
            true => Ledger::around(transaction, &self.stage),
            false => transaction,
        }
    }

    fn connection_type(&self, of_store: TypeId) -> TypeId {
        if self.stage.is_simulated() { TypeId::of::<Ledger>() } else { of_store }
    }

    fn behind<'a>(&self, connection: &'a mut Connection) -> &'a mut Connection {
        Ledger::behind(connection)
    }
}
