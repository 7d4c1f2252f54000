use futures_util::{StreamExt, stream};

use super::Admin;
use crate::error::Error;
use crate::transport::{Depth, QueueSpec};

const COUNTS_AT_ONCE: usize = 8;

/// One endpoint, as the broker sees it.
#[derive(Debug)]
#[non_exhaustive]
pub struct EndpointStatus {
    /// Its name.
    pub name: String,
    /// The wire names of the events that it subscribes to.
    pub subscriptions: Vec<String>,
    /// Whether an operator has paused it.
    pub paused: bool,
    /// Whether it is paused, and workers still hold some of its messages.
    pub pausing: bool,
    /// Its messages, or why they could not be counted.
    pub depth: Result<Depth, Error>,
}

impl Admin {
    /// Every endpoint, by name. One that cannot be counted does not hide the others.
    pub async fn status(&self) -> Result<Vec<EndpointStatus>, Error> {
        let (endpoints, paused) = tokio::try_join!(self.endpoints(), self.paused())?;
        let paused = &paused;
        let status = |QueueSpec { name, subscribe, .. }| async move {
            let (depth, paused) = (self.depth(&name).await, paused.contains(&name));
            let pausing = paused && depth.as_ref().is_ok_and(|depth| depth.in_flight > Some(0));
            EndpointStatus { name, subscriptions: subscribe, paused, pausing, depth }
        };
        Ok(stream::iter(endpoints).map(status).buffered(COUNTS_AT_ONCE).collect().await)
    }
}
