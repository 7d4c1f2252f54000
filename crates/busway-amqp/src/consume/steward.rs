//! The task that starts, resizes and stops a session's consumer.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use busway_core::transport::BrokerError;
use lapin::protocol::constants::REPLY_SUCCESS;
use tokio::time::{Instant, sleep, timeout_at};

use super::prefetch::{is_too_large, is_too_small};
use super::session::Session;
use crate::error::Explain;
use crate::topology::inspect;

/// How long the prefetch must have been too large before it shrinks.
const SHRINK_AFTER: Duration = Duration::from_millis(500);

/// How long an ack waits for the older messages to finish.
const STRAGGLER_PATIENCE: Duration = Duration::from_millis(10);

/// The longest that acks are held back for deliveries to stop.
const STANDSTILL_PATIENCE: Duration = Duration::from_secs(1);

/// Half of RabbitMQ's `quorum_commands_soft_limit`.
const ACKS_THAT_MAY_PILE_UP: usize = 16;

pub(super) async fn run(session: Arc<Session>) -> Result<(), BrokerError> {
    let mut steward = Steward { session: &session, started_after: 0 };
    let ended = tokio::select! {
        ended = steward.serve() => ended,
        never = ack_stragglers(&session) => match never {},
        never = session.postpone_early() => match never {},
    };
    if let Err(error) = &ended {
        session.state().failure.get_or_insert_with(|| error.clone());
        session.announce();
    }
    ended
}

async fn ack_stragglers(session: &Session) -> Infallible {
    loop {
        session.stragglers.notified().await;
        let Some(last) = session.state().ledger.last_straggler() else { continue };
        sleep(STRAGGLER_PATIENCE).await;
        session.acknowledge(&mut session.state(), last);
    }
}

struct Steward<'a> {
    session: &'a Session,
    /// The last delivery tag of the channel's earlier consumers.
    started_after: u64,
}

impl Steward<'_> {
    async fn serve(&mut self) -> Result<(), BrokerError> {
        let session = self.session;
        self.start().await?;
        let mut shrink_at = None;
        loop {
            let (prefetch, is_pressed, is_retired, closing) = {
                let state = session.state();
                (state.prefetch, state.is_pressed(), state.cancelling, state.closing)
            };
            if closing {
                return self.close().await;
            }
            let wanted = session.wanted_prefetch();
            if wanted == 0 {
                shrink_at = None;
                self.retire().await?;
                session.state().retired = true;
                session.announce();
                session.chores.notified().await;
                continue;
            }
            if is_retired {
                self.start().await?;
                continue;
            }
            shrink_at = is_too_large(prefetch, wanted)
                .then(|| shrink_at.unwrap_or_else(|| Instant::now() + SHRINK_AFTER));

            if shrink_at.take_if(|at| *at <= Instant::now()).is_some() {
                self.shrink(wanted).await?;
            } else if is_pressed && is_too_small(prefetch, wanted) {
                self.grow().await?;
            }
            match shrink_at {
                Some(at) => _ = timeout_at(at, session.chores.notified()).await,
                None => session.chores.notified().await,
            }
        }
    }

    async fn grow(&mut self) -> Result<(), BrokerError> {
        if self.standstill().await? {
            self.stop().await?;
            self.start().await
        } else {
            self.session.state().arrivals = 0;
            self.resume_acks();
            Ok(())
        }
    }

    async fn shrink(&mut self, keep: u16) -> Result<(), BrokerError> {
        self.standstill().await?;
        self.stop().await?;
        let surplus = self.take_waiting_beyond(keep.into());
        self.start().await?;
        self.hand_back_or_keep(&surplus).await;
        Ok(())
    }

    /// Stops the consumer, and requeues every message that the core has not taken.
    async fn retire(&self) -> Result<(), BrokerError> {
        if self.session.state().consumer.is_some() {
            self.standstill().await?;
            self.stop().await?;
            self.hand_back_or_keep(&self.take_waiting_beyond(0)).await;
        }
        Ok(())
    }

    async fn close(&self) -> Result<(), BrokerError> {
        let session = self.session;
        if session.state().failure.is_some() {
            return Ok(());
        }
        self.retire().await?;
        let mut handed_back = session.hand_back(&self.take_waiting_beyond(0)).await;
        self.resume_acks();
        if session.state().acks_sent >= ACKS_THAT_MAY_PILE_UP {
            handed_back = handed_back.and(self.flush_acks().await);
        }
        session.channel.close(REPLY_SUCCESS, "OK".into()).await.could_not("close a channel")?;
        handed_back
    }

    /// A channel holds acks back while its queue lags, and forgets them when it closes. A get is
    /// the one request that waits for the queue to catch up.
    async fn flush_acks(&self) -> Result<(), BrokerError> {
        let Session { channel, source, .. } = self.session;
        let got = channel.basic_get(source.queue.clone(), Default::default()).await;
        let Some(got) = got.could_not("finish acknowledging")? else { return Ok(()) };
        let tag = got.delivery_tag;
        if self.session.state().ledger.enter(tag, got.delivery.into(), Instant::now().into_std()) {
            self.session.hand_back(&[tag]).await?;
            self.resume_acks();
        }
        Ok(())
    }

    async fn start(&mut self) -> Result<(), BrokerError> {
        self.session.state().retired = false;
        // To RabbitMQ, zero is no limit.
        self.started_after = self.session.consume(self.session.wanted_prefetch().max(1)).await?;
        Ok(())
    }

    /// Pauses acks until no delivery is under way, and says whether the prefetch is used up.
    ///
    /// RabbitMQ requeues what is under way when a consumer is cancelled, and counts it as delivered.
    async fn standstill(&self) -> Result<bool, BrokerError> {
        let Session { channel, source, .. } = self.session;
        self.session.state().acks_paused = true;
        let deadline = Instant::now() + STANDSTILL_PATIENCE;
        while !self.is_full() && Instant::now() < deadline {
            if inspect(channel, source.queue.as_str()).await?.message_count() == 0 {
                break;
            }
            sleep(Duration::from_millis(1)).await;
        }
        Ok(self.is_full())
    }

    fn is_full(&self) -> bool {
        let state = self.session.state();
        state.ledger.unacked_after(self.started_after) >= state.prefetch.into()
    }

    async fn stop(&self) -> Result<(), BrokerError> {
        let tag = {
            let mut state = self.session.state();
            state.cancelling = true;
            state.consumer.as_ref().map(lapin::Consumer::tag)
        };
        if let Some(tag) = tag {
            let cancelled = self.session.channel.basic_cancel(tag, Default::default()).await;
            cancelled.could_not("stop a consumer")?;
        }
        self.resume_acks();
        Ok(())
    }

    fn resume_acks(&self) {
        let mut state = self.session.state();
        state.acks_paused = false;
        self.session.acknowledge(&mut state, u64::MAX);
    }

    fn take_waiting_beyond(&self, keep: usize) -> Vec<u64> {
        let waiting = &mut self.session.state().waiting;
        waiting.split_off(keep.min(waiting.len())).into()
    }

    async fn hand_back_or_keep(&self, tags: &[u64]) {
        if let Err(error) = self.session.hand_back(tags).await {
            tracing::debug!(%error, "keeping prefetched messages that could not be handed back");
            let mut state = self.session.state();
            tags.iter().rev().for_each(|tag| state.waiting.push_front(*tag));
            self.session.announce();
        }
    }
}
