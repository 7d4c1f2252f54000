use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::Admin;
use crate::backend::deadline::within;
use crate::error::Error;
use crate::roster::{self, Serving};
use crate::transport::{BrokerError, Depth, QueueSpec};

const COUNTS_AT_ONCE: usize = 8;
/// A store that takes longer than this is passed over, so that the broker's counts still come.
const STORE_PATIENCE: Duration = Duration::from_secs(3);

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
    /// How each of its workers serves it, or `None` if there is no store to say.
    pub workers: Option<Vec<Serving>>,
    /// Why the store could not be read. The depth then leaves out what waits there.
    pub store_error: Option<BrokerError>,
}

impl Admin {
    /// Every endpoint, by name. One that cannot be counted does not hide the others.
    pub async fn status(&self) -> Result<Vec<EndpointStatus>, Error> {
        let (endpoints, paused) = tokio::try_join!(self.endpoints(), self.paused())?;
        let store = self.0.gateway.store.as_ref();
        let (workers, store_error) = match store {
            Some(store) => match within(STORE_PATIENCE, roster::list(store)).await {
                Ok(workers) => (Some(workers), None),
                Err(error) => (None, Some(error)),
            },
            None => (None, None),
        };
        let (paused, workers, store_error) = (&paused, &workers, &store_error);
        let status = |QueueSpec { name, subscribe, .. }| async move {
            let (depth, paused) = (
                self.depth_with(&name, store.filter(|_| store_error.is_none())).await,
                paused.contains(&name),
            );
            let pausing = paused && depth.as_ref().is_ok_and(|depth| depth.in_flight > Some(0));
            let workers = workers.as_ref().map(|workers| {
                let all = workers.iter().flat_map(|worker| &worker.endpoints);
                all.filter(|serving| serving.name == name).cloned().collect()
            });
            let store_error = store_error.clone();
            EndpointStatus {
                name,
                subscriptions: subscribe,
                paused,
                pausing,
                depth,
                workers,
                store_error,
            }
        };
        Ok(stream::iter(endpoints).map(status).buffered(COUNTS_AT_ONCE).collect().await)
    }
}
