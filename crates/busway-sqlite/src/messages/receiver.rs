//! The receiver of a queue, an inbox or a list.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use busway_core::async_trait;
use busway_core::transport::{
    self, Access, BrokerError, Delivery, Receipt, Receiver, ReceiverOptions, Renewal, Runtime,
    Settlement,
};

use super::envelope::{delivery, id_and_turn, lease, receipts};
use super::fetch::Fetch;
use super::settle::Settle;
use crate::database::{Awaited, Database, Terms, micros, now};

pub(crate) struct SqliteReceiver {
    database: Database,
    queue: Arc<str>,
    options: ReceiverOptions,
}

impl SqliteReceiver {
    pub(crate) fn open(
        database: &Database,
        queue: &str,
        options: ReceiverOptions,
    ) -> Box<dyn Receiver> {
        let receiver = Self { database: database.clone(), queue: queue.into(), options };
        if options.access != Access::Inbox {
            return Box::new(receiver);
        }
        transport::inbox(futures_util::stream::unfold(receiver, async |receiver| {
            let replies = async {
                receiver.database.wait_for(Awaited::Message(Arc::clone(&receiver.queue))).await?;
                Ok(receiver.fetch(512).await?.into_iter().map(|it| it.envelope).collect())
            };
            Some((replies.await, receiver))
        }))
    }
}

#[async_trait]
impl Receiver for SqliteReceiver {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        let ReceiverOptions { access, lease, .. } = self.options;
        let (queue, renewals) = (Arc::clone(&self.queue), self.database.renewals.clone());
        // The core counts a lease from when it asked, so a long wait for the lock would use it up.
        // A fetch that gives up finds nothing, and the wait that follows it ends at once.
        let terms = Terms::VOLATILE.within(Duration::from_secs(1).min(lease / 4));
        let fetch = Fetch { queue, access, lease, max, renewals };
        let rows = self.database.try_write(terms, fetch, |it, on| Box::pin(it.run(on))).await?;
        let deliveries = rows.iter().flatten().map(delivery).collect::<sqlx::Result<_>>();
        deliveries.map_err(|error| self.database.target.explain(&error))
    }

    async fn wait(&self, _: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        let message = self.database.wait_for(Awaited::Message(Arc::clone(&self.queue)));
        tokio::time::timeout(poll, message).await.unwrap_or(Ok(())).map(|()| Vec::new())
    }

    /// Both steps run on the file's own thread, so it does not matter which runtime calls.
    async fn renew(&self, held: &[Receipt], _: Runtime) -> Result<Renewal, BrokerError> {
        let until = now() + micros(self.options.lease);
        let leases = Vec::from_iter(held.iter().map(|it| (lease(id_and_turn(it)), until)));
        let renewed = self.database.renewals.renew(leases).await;
        let renewed = renewed.map_err(|error| self.database.target.explain(&error))?;
        let current = concat!(include_str!("current.sql"), "SELECT * FROM current");
        let current = sqlx::query(current).bind(receipts(held));
        let current = HashSet::<(i64, i64)>::from_iter(self.database.rows(current).await?);
        let is_ours = |it| current.contains(&it) && renewed.contains_key(&lease(it));
        Ok(Renewal::except(held.iter().filter(|it| !is_ours(id_and_turn(it))).cloned().collect()))
    }

    /// A power cut that undoes a settlement only causes a redelivery, so it need not be durable.
    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        let settle = Settle::new(Arc::clone(&self.queue), batch);
        self.database.write(Terms::VOLATILE, settle, |it, on| Box::pin(it.run(on))).await
    }
}
