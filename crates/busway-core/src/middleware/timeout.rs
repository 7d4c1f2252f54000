use std::pin::pin;
use std::time::Duration;

use futures_util::future::poll_immediate;
use tokio::time::{Instant, timeout_at};

use crate::attempt::{Context, Step};
use crate::envelope::DeadReason;
use crate::failure::{Advice, Failure};

/// Fails an attempt that runs too long. Waiting for a layer to be ready does not count.
pub(crate) struct Timeout<S> {
    pub(crate) limit: Duration,
    pub(crate) next: S,
}

impl<S: Step> Step for Timeout<S> {
    async fn run(&self, ctx: &Context) -> Result<(), Failure> {
        let mut attempt = pin!(self.next.run(ctx));
        // A handler that never waits needs no timer.
        if let Some(result) = poll_immediate(attempt.as_mut()).await {
            return result;
        }
        let limit = self.limit.min(ctx.site().status.longest_attempt());
        let mut started = Instant::now();
        loop {
            if let Ok(result) = timeout_at(started + limit, attempt.as_mut()).await {
                return result;
            }
            match ctx.clock_restarted_at() {
                Some(restarted) if restarted > started => started = restarted,
                _ => break,
            }
        }
        let why =
            if limit < self.limit { ", as the broker takes a message back soon after" } else { "" };
        let text = format!("the handler timed out after {limit:?}{why}");
        Err(Failure::new(DeadReason::TimedOut, Advice::Climb, text))
    }
}
