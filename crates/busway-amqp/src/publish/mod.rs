//! Stores messages in the broker.

mod channel;
mod chores;
mod congestion;
mod publication;
mod replies;

use std::sync::Arc;
use std::time::Duration;

use busway_core::transport::{Accepted, BrokerError, Lent, Link, Outgoing};
use lapin::{Channel, Connection};

use crate::connection::{Dialer, HEARTBEAT};
use channel::ConfirmChannel;

pub(crate) use channel::QUEUE_REFUSED;
pub(crate) use congestion::Congestion;
pub(crate) use publication::Publication;

/// How long a batch that is under way waits for an alarm to pass.
const ALARM_PATIENCE: Duration = Duration::from_secs(2);

const BLOCKED: &str = "RabbitMQ has blocked publishers because it is low on memory or disk";

/// The one connection that publishes.
pub(crate) struct Publisher {
    dialer: Arc<Dialer>,
    link: Link<Outlet>,
}

struct Outlet {
    connection: Connection,
    confirmed: Link<ConfirmChannel>,
    chores: Link<ConfirmChannel>,
    replies: Link<Channel>,
}

impl Publisher {
    pub(crate) fn new(dialer: Arc<Dialer>) -> Self {
        Self { dialer, link: Link::default() }
    }

    /// Gives one result for each entry, in order, once the broker has confirmed them.
    pub(crate) async fn publish(
        &self,
        batch: Vec<Result<Publication, BrokerError>>,
    ) -> Vec<Result<Accepted, BrokerError>> {
        let count = batch.len();
        if count == 0 {
            return Vec::new();
        }
        let results = self.try_publish(|outlet| &outlet.confirmed, batch).await;
        results.unwrap_or_else(|error| vec![Err(error); count])
    }

    async fn try_publish(
        &self,
        confirmed: fn(&Outlet) -> &Link<ConfirmChannel>,
        batch: Vec<Result<Publication, BrokerError>>,
    ) -> Result<Vec<Result<Accepted, BrokerError>>, BrokerError> {
        let outlet = self.outlet().await?;
        let results = outlet.unless_blocked(outlet.publish(confirmed(&outlet), batch)).await?;
        outlet.keep();
        results
    }

    /// Returns once the replies are written.
    pub(crate) async fn reply(&self, batch: &[Outgoing]) -> Result<(), BrokerError> {
        let outlet = self.outlet().await?;
        let result = outlet.unless_blocked(outlet.reply(batch)).await?;
        outlet.keep();
        result?
    }

    async fn outlet(&self) -> Result<Lent<'_, Outlet>, BrokerError> {
        self.link.discard_if(|outlet| !outlet.connection.status().connected());
        self.link.lend(|| self.connect()).await
    }

    async fn connect(&self) -> Result<Outlet, BrokerError> {
        let connection = self.dialer.dial("publish", HEARTBEAT).await?;
        let (confirmed, chores, replies) = Default::default();
        Ok(Outlet { connection, confirmed, chores, replies })
    }
}

impl Outlet {
    async fn publish(
        &self,
        confirmed: &Link<ConfirmChannel>,
        batch: Vec<Result<Publication, BrokerError>>,
    ) -> Result<Vec<Result<Accepted, BrokerError>>, BrokerError> {
        confirmed.discard_if(ConfirmChannel::is_spent);
        let confirmed = confirmed.lend(|| ConfirmChannel::open(&self.connection)).await?;
        let results = confirmed.publish(batch).await;
        confirmed.keep();
        Ok(results)
    }

    /// The outer error means a broken connection. The inner one means a memory or disk alarm.
    async fn unless_blocked<T>(
        &self,
        sending: impl Future<Output = Result<T, BrokerError>>,
    ) -> Result<Result<T, BrokerError>, BrokerError> {
        if self.connection.status().blocked() {
            return Ok(Err(BrokerError::unavailable(format_args!("{BLOCKED}: nothing was sent"))));
        }
        tokio::select! {
            biased;
            sent = sending => sent.map(Ok),
            () = self.stays_blocked() => Ok(Err(BrokerError::unknown(format_args!(
                "{BLOCKED}: the message may still be stored when that ends"
            )))),
        }
    }

    async fn stays_blocked(&self) {
        loop {
            tokio::time::sleep(ALARM_PATIENCE).await;
            if self.connection.status().blocked() {
                return;
            }
        }
    }
}
