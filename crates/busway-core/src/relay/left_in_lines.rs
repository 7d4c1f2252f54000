//! Moves messages from the store's per-key lines back to the queue once an endpoint is no
//! longer ordered, and has no limits.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::{CancellationToken, DropGuard};

use super::{LEASE, Relay, Source};
use crate::consumer::{Activity, Status};
use crate::error::Error;
use crate::limits::keys::Keys;
use crate::send::Sender;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// The longest pause while the lines have messages, or cannot be counted.
const LONGEST_BUSY_PAUSE: Duration = Duration::from_secs(4);

/// Older workers may go on filling the lines until a deploy is over, so this looks again and
/// again. Its pauses double, which costs an endpoint that never had lines next to nothing.
pub(crate) async fn return_to_queue(sender: Arc<Sender>, endpoint: Arc<Status>) {
    let (mut pause, mut relay) = (FIRST_PAUSE, None);
    loop {
        let failure = match look(&sender, endpoint.name(), &mut relay).await {
            Ok(()) => relay.as_ref().and_then(|(status, _)| status.error()),
            Err(Error::Broker(error)) => Some(error),
            // The bus has no store.
            Err(_) => return,
        };
        endpoint.report(Activity::Ingest, failure.as_ref());
        if relay.is_some() || failure.is_some() {
            pause = pause.min(LONGEST_BUSY_PAUSE);
        }
        tokio::time::sleep(pause).await;
        pause = pause.saturating_mul(2);
    }
}

/// A relay's status, and what stops it when dropped.
type Running = (Arc<Status>, DropGuard);

/// Starts a relay if the lines have messages, and stops it once they are empty.
async fn look(
    sender: &Arc<Sender>,
    endpoint: &str,
    relay: &mut Option<Running>,
) -> Result<(), Error> {
    let store = sender.gateway.store("lines")?;
    if store.depth_of_lines(endpoint).await?.unfinished() == 0 {
        *relay = None;
        return Ok(());
    }
    Keys { store, endpoint }.wake_all().await?;
    if relay.is_none() {
        let receiver = store.open_lines(endpoint, LEASE).await?;
        let (source, stop) = (Source::LinesOf(endpoint.to_owned()), CancellationToken::new());
        let consumer = Relay::consumer(sender, source, receiver, &stop);
        *relay = Some((consumer.status(), stop.drop_guard()));
        tokio::spawn(consumer.run());
    }
    Ok(())
}
