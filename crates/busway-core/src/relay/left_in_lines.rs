//! Returns to an endpoint's queue what is left in its lines after `.ordered()` was removed.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{LEASE, Relay, Source};
use crate::error::Error;
use crate::send::Sender;
use crate::transport::deadline::{self, within};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// The longest pause while the lines have messages, or cannot be counted.
const LONGEST_BUSY_PAUSE: Duration = Duration::from_mins(1);

/// Ordered workers may go on filling the lines until a deploy is over, so this looks again and
/// again. Its pauses double, which costs an endpoint that never had lines next to nothing.
pub(crate) async fn return_to_queue(sender: Arc<Sender>, endpoint: String) {
    let (mut pause, mut relay) = (FIRST_PAUSE, None);
    loop {
        let is_empty = match are_empty(&sender, &endpoint).await {
            Err(Error::NeedsStore(_)) => return,
            is_empty => is_empty.unwrap_or(false),
        };
        if is_empty {
            relay = None;
        } else {
            pause = pause.min(LONGEST_BUSY_PAUSE);
            if relay.is_none() {
                relay = start(&sender, &endpoint).await.ok().map(CancellationToken::drop_guard);
            }
        }
        tokio::time::sleep(pause).await;
        pause = pause.saturating_mul(2);
    }
}

async fn are_empty(sender: &Sender, endpoint: &str) -> Result<bool, Error> {
    let (list, lines) = sender.gateway.lines(endpoint)?;
    Ok(within(deadline::CALL, lines.depth(&list)).await?.unfinished() == 0)
}

/// Starts a relay, and gives what stops it.
async fn start(sender: &Arc<Sender>, endpoint: &str) -> Result<CancellationToken, Error> {
    let (list, lines) = sender.gateway.lines(endpoint)?;
    let receiver = within(deadline::CALL, lines.receiver(&list, LEASE)).await?;
    let (source, stop) = (Source::LinesOf(endpoint.to_owned()), CancellationToken::new());
    tokio::spawn(Relay::consumer(sender, source, receiver, &stop).run());
    Ok(stop)
}
