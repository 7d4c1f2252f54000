use std::time::Duration;

use busway_core::async_trait;
use busway_core::envelope::Headers;
use busway_core::transport::{
    BrokerError, Delivery, Outcome, Receipt, Receiver, Settlement, Successor,
};
use sqlx::SqlStr;
use sqlx::postgres::PgBindIterExt;

use super::receiver::TableReceiver;
use super::{QueueTable, row};
use crate::database::{Lane, TextHeaders, Timestamp, interval};

const SETTLE: SqlStr =
    SqlStr::from_static("SELECT busway.settle_heads($1, $2, $3, $4, $5, $6, $7, $8)");

/// Serves the heads of a list's lines as a queue, in which settling one brings on the next.
pub(crate) struct LinesReceiver {
    heads: TableReceiver,
}

/// An outcome or one of its successors, as `busway.settle_heads` takes it.
struct Fate {
    receipt: Receipt,
    name: &'static str,
    ahead: i64,
    delay: Duration,
    headers: Option<Headers>,
}

impl LinesReceiver {
    pub(crate) async fn open(heads: QueueTable, lease: Duration) -> Result<Self, BrokerError> {
        Ok(Self { heads: TableReceiver::open(heads, lease).await? })
    }
}

#[async_trait]
impl Receiver for LinesReceiver {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        let TableReceiver { table, watch, .. } = &self.heads;
        // Clearing the signal here keeps the fetch from swallowing that of a later arrival.
        let announced = watch.take();
        let query = sqlx::query("SELECT busway.admit($1)").bind(table.bus());
        let admitted = table.database.row(Lane::Leases, table.task("fetch from"), query).await;
        let (more,): (bool,) = admitted.inspect_err(|_| watch.raise(Timestamp::MIN))?;
        if more {
            watch.raise(Timestamp::MAX);
        }
        self.heads.fetch_announced(max, announced).await
    }

    async fn wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        self.heads.wait(max, poll).await
    }

    async fn renew(&self, receipts: &[Receipt]) -> Result<Vec<Receipt>, BrokerError> {
        self.heads.renew(receipts).await
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        let (table, fates) = (&self.heads.table, fates(batch));
        let query = row::query_on(&SETTLE, fates.iter().map(|fate| fate.receipt))
            .bind(fates.iter().map(|fate| fate.name).bind_iter())
            .bind(fates.iter().map(|fate| fate.ahead).bind_iter())
            .bind(fates.iter().map(|fate| interval(fate.delay)).bind_iter())
            .bind(fates.iter().map(|fate| fate.headers.as_ref().map(TextHeaders)).bind_iter())
            .bind(table.bus());
        let (has_new_heads,) =
            table.database.row(Lane::Leases, table.task("settle messages of"), query).await?;
        if has_new_heads {
            self.heads.wake_after(batch);
        }
        Ok(())
    }
}

fn fates(batch: &[Settlement]) -> Vec<Fate> {
    let mut fates = Vec::with_capacity(batch.len());
    for &Settlement { receipt, ref outcome } in batch {
        let plain = |name| Fate { receipt, name, ahead: 0, delay: Duration::ZERO, headers: None };
        match outcome {
            Outcome::Done => fates.push(plain("done")),
            Outcome::Release => fates.push(plain("release")),
            Outcome::Replace { original, successors } => {
                for (nth, successor) in successors.iter().enumerate() {
                    // A line has no dead letters, so whatever it is given stays in it.
                    let (delay, stamp) = match successor {
                        Successor::Retry { after, stamp } => (*after, stamp),
                        Successor::Dead { stamp } => (Duration::ZERO, stamp),
                    };
                    let mut headers = original.headers.clone();
                    headers.merge(stamp);
                    let name = if nth == 0 { "retry" } else { "follow" };
                    let ahead = (successors.len() - 1 - nth) as i64;
                    fates.push(Fate { receipt, name, ahead, delay, headers: Some(headers) });
                }
            }
        }
    }
    fates.sort_by_key(|fate| fate.receipt);
    fates
}
