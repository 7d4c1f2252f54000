//! Stores messages in the broker.

mod lane;
mod publication;

use std::sync::Arc;
use std::time::Duration;

use busway_core::transport::{Accepted, BrokerError, Link};
use lapin::Connection;

use crate::connection::{Dialer, HEARTBEAT};
use lane::Lane;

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
    lane: Link<Lane>,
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
        self.try_publish(batch).await.unwrap_or_else(|error| vec![Err(error); count])
    }

    async fn try_publish(
        &self,
        batch: Vec<Result<Publication, BrokerError>>,
    ) -> Result<Vec<Result<Accepted, BrokerError>>, BrokerError> {
        self.link.discard_if(|outlet| !outlet.connection.status().connected());
        let outlet = self.link.lend(|| self.connect()).await?;
        let results = if outlet.connection.status().blocked() {
            Err(BrokerError::unavailable(format_args!("{BLOCKED}: nothing was sent")))
        } else {
            tokio::select! {
                biased;
                results = outlet.publish(batch) => Ok(results?),
                () = outlet.stays_blocked() => Err(BrokerError::unknown(format_args!(
                    "{BLOCKED}: the message may still be stored when that ends"
                ))),
            }
        };
        outlet.keep();
        results
    }

    async fn connect(&self) -> Result<Outlet, BrokerError> {
        let connection = self.dialer.dial("publish", HEARTBEAT).await?;
        Ok(Outlet { connection, lane: Link::default() })
    }
}

impl Outlet {
    async fn publish(
        &self,
        batch: Vec<Result<Publication, BrokerError>>,
    ) -> Result<Vec<Result<Accepted, BrokerError>>, BrokerError> {
        self.lane.discard_if(Lane::is_spent);
        let lane = self.lane.lend(|| Lane::open(&self.connection)).await?;
        let results = lane.publish(batch).await;
        lane.keep();
        Ok(results)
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
