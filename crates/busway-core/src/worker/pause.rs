//! Follows the queues that are paused, with one watch for a whole worker.

use std::sync::Arc;

use tokio::sync::watch;

use crate::backend::deadline::Backoff;
use crate::consumer::{Consumer, Process};
use crate::transport::Transport;

pub(super) async fn follow(transport: Arc<dyn Transport>, paused: watch::Sender<Vec<String>>) {
    let mut backoff = Backoff::new();
    loop {
        let known = paused.borrow().clone();
        match transport.paused(Some(&known)).await {
            Ok(latest) => (_, backoff) = (paused.send_replace(latest), Backoff::new()),
            // The consumers report an outage themselves, and keep their pause state during it.
            Err(_) => backoff.pause().await,
        }
    }
}

/// Pauses a consumer now if its queue is listed. The future does so after each change.
pub(super) fn obey<P: Process>(
    mut paused: watch::Receiver<Vec<String>>,
    consumer: Arc<Consumer<P>>,
) -> impl Future<Output = ()> + use<P> {
    let apply = move |paused: &[String]| {
        consumer.set_paused(paused.iter().any(|name| name == consumer.status().name()));
    };
    apply(&paused.borrow_and_update());
    async move {
        while paused.changed().await.is_ok() {
            apply(&paused.borrow_and_update());
        }
    }
}
