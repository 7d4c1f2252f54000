//! Delays again the messages that arrive before they are due. That happens when a policy's
//! `message-ttl` is shorter than that of a delay queue (see `crate::delay`).

use std::convert::Infallible;
use std::time::Duration;

use tokio::time::sleep;

use super::session::Session;

const RETRY: Duration = Duration::from_secs(1);

/// A message that is early by less than this may be explained by clock skew.
const WORTH_A_WARNING: Duration = Duration::from_secs(2);

impl Session {
    pub(super) async fn postpone_early(&self) -> Infallible {
        let mut has_warned = false;
        loop {
            self.early.notified().await;
            let (tags, longest) = {
                let mut state = self.state();
                let tags = std::mem::take(&mut state.early);
                let left = |tag: &u64| Some(state.ledger.held(*tag)?.message.time_left());
                let longest = tags.iter().filter_map(left).max();
                (tags, longest)
            };
            if longest > Some(WORTH_A_WARNING) && !std::mem::replace(&mut has_warned, true) {
                tracing::warn!(
                    queue = self.source.queue.as_str(),
                    "RabbitMQ delivered a delayed message early, so it waits again: keep any policy \
                     with `message-ttl` off Busway's queues, and keep the clocks in step"
                );
            }
            while let Err(error) = self.hand_back(&tags).await {
                tracing::debug!(%error, "could not send early messages back to wait");
                sleep(RETRY).await;
            }
            self.acknowledge(&mut self.state(), u64::MAX);
        }
    }
}
