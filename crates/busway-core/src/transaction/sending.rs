//! Sending inside a database transaction, be it a handler's or the application's own.

use std::collections::HashSet;

use crate::envelope::header;
use crate::error::Error;
use crate::gateway::{Gateway, Parcel, StoreGateway};
use crate::store::{Connection, Keyed, Transactions, WaitingChange};
use crate::transport::{BrokerError, BrokerErrorKind, Destination, Due};

const BATCH: usize = 512;

/// The lines in which the outbox keeps messages that have a partition key. No endpoint has a dot.
pub(crate) const OUTBOX_LINES: &str = ".outbox";

impl Gateway {
    /// The store and its transactions, or an error that says which `feature` lacks them.
    pub(crate) fn transactions(
        &self,
        feature: &'static str,
    ) -> Result<(&StoreGateway, &dyn Transactions), Error> {
        let found =
            self.store.as_ref().and_then(|store| Some((store, store.store.transactions()?)));
        found.ok_or(Error::NeedsTransactions(feature))
    }

    /// Stores parcels in a transaction, and gives the answer to each one that cancels.
    ///
    /// They go straight into their queues where those are in the same database, and otherwise
    /// into the waiting list, which is then the outbox.
    pub(crate) async fn dispatch_in(
        &self,
        connection: &mut Connection,
        parcels: Vec<Parcel>,
    ) -> Result<Vec<bool>, Error> {
        let (store, transactions) = self.transactions("`.in_tx(..)`")?;
        let lines = self.lines(OUTBOX_LINES).ok();
        let (mut direct, mut keyed, mut changes) = (Vec::new(), Vec::new(), Vec::new());
        for parcel in parcels {
            match parcel {
                Parcel::Direct(outgoing) if self.broker_shares_database => direct.push(outgoing),
                Parcel::Direct(outgoing) => {
                    match outgoing.envelope.headers.get(header::PARTITION_KEY) {
                        Some(key) if lines.is_some() && outgoing.due == Due::Now => keyed
                            .push(Keyed { key: key.to_owned(), envelope: outgoing.into_waiting() }),
                        _ => changes.push(WaitingChange::add(None, outgoing)),
                    }
                }
                Parcel::Waiting(change) => changes.push(change),
            }
        }
        let stored = async {
            for batch in direct.chunks(BATCH) {
                for outgoing in batch {
                    if let Destination::Queue(queue) = &outgoing.destination {
                        self.broker().ensure(queue).await?;
                    }
                }
                self.broker().transport.send_in(connection, batch).await?;
            }
            if let Some((list, lines)) = &lines {
                for batch in keyed.chunks(BATCH) {
                    lines.append_in(connection, list, batch).await?;
                }
            }
            let mut cancelled = Vec::new();
            for batch in batches_of_distinct_keys(&changes) {
                let answers = transactions.change_waiting_in(connection, &store.bus, batch).await?;
                let of_cancels = batch.iter().zip(answers).filter(|(change, _)| change.is_cancel());
                cancelled.extend(of_cancels.map(|(_, answer)| answer));
            }
            Ok(cancelled)
        };
        let stored: Result<_, BrokerError> = stored.await;
        if stored.as_ref().is_err_and(|error| error.kind() == BrokerErrorKind::Missing) {
            // Not now, since creating things may have to wait for this very transaction.
            self.broker().forget_declarations();
        }
        Ok(stored?)
    }
}

fn batches_of_distinct_keys(
    mut changes: &[WaitingChange],
) -> impl Iterator<Item = &[WaitingChange]> {
    std::iter::from_fn(move || {
        let mut keys = HashSet::new();
        let distinct =
            |change: &&WaitingChange| change.key().is_none_or(|key| keys.insert(key.to_owned()));
        let count = changes.iter().take(BATCH).take_while(distinct).count();
        changes.split_off(..count).filter(|batch| !batch.is_empty())
    })
}
