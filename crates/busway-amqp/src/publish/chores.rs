//! The transport's own messages. They use a separate channel, so that refusing or abandoning one
//! does not disturb the application's.

use std::sync::Arc;
use std::time::Duration;

use busway_core::envelope::{Envelope, Headers};
use busway_core::transport::BrokerError;
use serde::Serialize;

use super::{Publication, Publisher};
use crate::message::Draft;
use crate::names;

const PATIENCE: Duration = Duration::from_secs(10);

impl Publisher {
    /// Stores `value` in a queue, as JSON.
    pub(crate) async fn put(
        self: &Arc<Self>,
        queue: &str,
        value: &impl Serialize,
    ) -> Result<(), BrokerError> {
        self.publish_own(Publication::to_queue(queue, json(value)?)?).await
    }

    /// Sends an empty event to the processes that listen for `topic`.
    pub(crate) async fn announce(self: &Arc<Self>, topic: &str) -> Result<(), BrokerError> {
        self.publish_own(Publication::new(names::EVENTS, topic.into(), json(&())?)).await
    }

    async fn publish_own(self: &Arc<Self>, message: Publication) -> Result<(), BrokerError> {
        let publisher = Arc::clone(self);
        // In a task, because a publish that is cancelled gives up the connection.
        let sending = tokio::spawn(tokio::time::timeout(PATIENCE, async move {
            publisher.try_publish(|outlet| &outlet.chores, vec![Ok(message)]).await
        }));
        let no_answer = |_| BrokerError::unknown("RabbitMQ did not confirm a message in time");
        let results = sending.await.map_err(BrokerError::unknown)?.map_err(no_answer)??;
        results.into_iter().try_for_each(|result| result.map(drop))
    }
}

fn json(value: &impl Serialize) -> Result<Draft, BrokerError> {
    let body = serde_json::to_vec(value).map_err(BrokerError::refused)?.into();
    Draft::new(&Envelope { headers: Headers::new(), body })
}
