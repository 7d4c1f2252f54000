//! Looking at queues, and mending what is stuck.

mod dead_letter;
mod query;

use std::sync::Arc;

use crate::error::Error;
use crate::send::{Sender, names};
use crate::store::Scheduled;
use crate::transport::deadline::{self, within};
use crate::transport::{Depth, QueueSpec};

pub use dead_letter::DeadLetter;
pub use query::DeadLetters;
use query::Source;

/// A bus's queues, dead letters and scheduled messages.
///
/// ```
/// # use busway::prelude::*;
/// # async fn mend(bus: Bus) -> Result<(), BoxError> {
/// let admin = bus.admin();
/// for letter in admin.dead_letters("billing").limit(20).list().await? {
///     println!("{} after {} attempts: {}", letter.id(), letter.attempts(), letter.error());
/// }
/// admin.dead_letters("billing").error_contains("timed out").replay().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Admin(Arc<Sender>);

impl Admin {
    pub(crate) fn new(sender: Arc<Sender>) -> Self {
        Self(sender)
    }

    /// Every endpoint that has a queue, by name, with the events that it subscribes to.
    pub async fn endpoints(&self) -> Result<Vec<QueueSpec>, Error> {
        let mut queues = within(deadline::CALL, self.0.gateway.broker().transport.queues()).await?;
        queues.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(queues)
    }

    /// How many messages an endpoint has.
    pub async fn depth(&self, endpoint: &str) -> Result<Depth, Error> {
        names::check_endpoint(endpoint).map_err(Error::BadName)?;
        Ok(within(deadline::CALL, self.0.gateway.broker().transport.depth(endpoint)).await?)
    }

    /// An endpoint's dead letters, to narrow down and then list, replay or purge.
    pub fn dead_letters(&self, endpoint: impl Into<String>) -> DeadLetters {
        DeadLetters::new(Arc::clone(&self.0), Source::Endpoint(endpoint.into()))
    }

    /// The messages that the broker refused when the store's relay sent them.
    pub fn parked(&self) -> DeadLetters {
        DeadLetters::new(Arc::clone(&self.0), Source::WaitingList)
    }

    /// Up to `limit` of the messages that can still be cancelled, soonest first.
    pub async fn scheduled(&self, limit: usize) -> Result<Vec<Scheduled>, Error> {
        let store = self.0.gateway.store("listing scheduled messages")?;
        Ok(within(deadline::CALL, store.store.scheduled(&store.bus, limit)).await?)
    }
}
