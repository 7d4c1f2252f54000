//! Follows the endpoints that an operator has paused, with one watch for a whole worker.

use std::sync::Arc;

use crate::backend::deadline::Backoff;
use crate::consumer::{Consumer, Process};
use crate::transport::Transport;

pub(super) async fn follow<P: Process>(
    transport: Arc<dyn Transport>,
    mut paused: Vec<String>,
    consumers: Vec<Arc<Consumer<P>>>,
) {
    let mut backoff = Backoff::new();
    loop {
        match transport.paused(Some(&paused)).await {
            Ok(latest) => (paused, backoff) = (latest, Backoff::new()),
            // The consumers report an outage themselves, and keep their pause state during it.
            Err(_) => backoff.pause().await,
        }
        apply(&paused, &consumers);
    }
}

pub(super) fn apply<P: Process>(paused: &[String], consumers: &[Arc<Consumer<P>>]) {
    for consumer in consumers {
        consumer.set_paused(paused.iter().any(|name| name == consumer.status().name()));
    }
}
