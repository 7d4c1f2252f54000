//! How long the core waits for a broker or a store, and how it backs off after a failure.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use super::BrokerError;

/// The longest wait for the answer to an ordinary call.
pub(crate) const CALL: Duration = Duration::from_secs(10);

/// The longest wait for a call that creates things, which a busy broker is slow to do.
pub(crate) const SETUP: Duration = Duration::from_secs(60);

/// Gives up on `call` after `limit`.
pub(crate) async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<T, BrokerError>>,
) -> Result<T, BrokerError> {
    tokio::time::timeout(limit, call).await.unwrap_or_else(|_| Err(no_answer(limit)))
}

pub(crate) fn no_answer(limit: Duration) -> BrokerError {
    BrokerError::unknown(format_args!("the server gave no answer within {limit:?}"))
}

/// The growing pauses between calls that keep failing.
pub(crate) struct Backoff(ExponentialBackoff);

impl Backoff {
    const LONGEST: Duration = Duration::from_secs(2);

    pub(crate) fn new() -> Self {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(20))
            .with_max_delay(Self::LONGEST)
            .without_max_times();
        Self(pauses.build())
    }

    pub(crate) fn next_pause(&mut self) -> Duration {
        self.0.next().unwrap_or(Self::LONGEST)
    }

    pub(crate) async fn pause(&mut self) {
        tokio::time::sleep(self.next_pause()).await;
    }
}
