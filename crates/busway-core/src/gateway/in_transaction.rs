//! Sending inside a database transaction, be it a handler's or the application's own.

use std::collections::HashSet;

use super::{Gateway, Parcel, Stage, StoreHandle, add_to_waiting};
use crate::envelope::header;
use crate::error::Error;
use crate::store::{Answer, Changes, Connection, GroupedEntry, TimedChange, Transactions};
use crate::transport::{BrokerError, BrokerErrorKind, Due};

const BATCH: usize = 512;

/// Names the outbox's grouped list, for messages with a partition key. No endpoint name has a dot.
pub(crate) const OUTBOX_LINES: &str = ".outbox";

impl Gateway {
    pub(crate) fn transactions(&self) -> Option<&Transactions> {
        self.store.as_ref()?.capabilities().transactions.as_ref()
    }

    /// The store if it has transactions, or an error that says which `feature` lacks them.
    pub(crate) fn transactional_store(&self, feature: &'static str) -> Result<&StoreHandle, Error> {
        self.transactions().and(self.store.as_ref()).ok_or(Error::NeedsTransactions(feature))
    }

    /// Stores parcels in a transaction, and returns whether each cancel or guarded entry among them
    /// was made.
    ///
    /// They go straight into their queues where those are in the same database, and otherwise
    /// into the waiting list, which is then the outbox.
    pub(crate) async fn dispatch_in(
        &self,
        connection: &mut Connection,
        parcels: Vec<Parcel>,
    ) -> Result<Vec<bool>, Error> {
        let store = self.transactional_store("`.in_tx(..)`")?;
        let (mut direct, mut keyed, mut changes) = (Vec::new(), Vec::new(), Vec::new());
        let mut records = Vec::new();
        for parcel in parcels {
            match (&self.broker().witness, &parcel) {
                (Some(witness), Parcel::Direct(it)) => witness.see(Stage::InTransaction, it),
                (Some(witness), Parcel::Waiting(TimedChange::Add(entry))) => {
                    witness.see_waiting(Stage::InTransaction, &entry.envelope)
                }
                _ => {}
            }
            match parcel {
                Parcel::Direct(outgoing) if self.broker_shares_database => {
                    direct.push(outgoing.by_priority())
                }
                Parcel::Direct(outgoing) => {
                    match outgoing.envelope.headers.get(header::PARTITION_KEY) {
                        Some(key) if outgoing.due == Due::Now => {
                            keyed.push(GroupedEntry::new(key.to_owned(), outgoing.into_waiting()))
                        }
                        _ => changes.push(add_to_waiting(None, outgoing)),
                    }
                }
                Parcel::Waiting(change) => changes.push(change),
                Parcel::Record(change) => records.push(change),
            }
        }
        let stored = async {
            for batch in records.chunks(BATCH) {
                store.apply_all(Changes::Records(batch), Some(connection)).await?;
            }
            for batch in direct.chunks(BATCH) {
                for queue in batch.iter().filter_map(|outgoing| outgoing.destination.queue()) {
                    self.broker().ensure(queue).await?;
                }
                let sent = self.broker().transport.send(batch, Some(connection)).await;
                sent.into_iter().try_for_each(|result| result.map(drop))?;
            }
            for batch in keyed.chunks(BATCH) {
                let list = store.lines_of(OUTBOX_LINES);
                store.apply_all(Changes::Grouped(&list, batch), Some(connection)).await?;
            }
            let mut made = Vec::new();
            for batch in batches_of_distinct_keys(&changes) {
                let changes = Changes::Timed(store.bus(), batch);
                let answers = store.apply_all(changes, Some(connection)).await?;
                let may_fail = |it: &TimedChange| it.entry().is_none_or(|it| it.guard.is_some());
                let answers = batch.iter().zip(answers).filter(|(change, _)| may_fail(change));
                made.extend(answers.map(|(_, answer)| answer == Answer::Made));
            }
            Ok(made)
        };
        let stored: Result<_, BrokerError> = stored.await;
        if stored.as_ref().is_err_and(|error| error.kind() == BrokerErrorKind::Missing) {
            // Declare at the next send, since declaring now may wait for this very transaction.
            self.broker().forget_declarations();
        }
        Ok(stored?)
    }
}

fn batches_of_distinct_keys(mut changes: &[TimedChange]) -> impl Iterator<Item = &[TimedChange]> {
    std::iter::from_fn(move || {
        let mut keys = HashSet::new();
        let distinct =
            |change: &&TimedChange| change.key().is_none_or(|key| keys.insert(key.to_owned()));
        let count = changes.iter().take(BATCH).take_while(distinct).count();
        changes.split_off(..count).filter(|batch| !batch.is_empty())
    })
}
