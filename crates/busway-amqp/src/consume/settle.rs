//! A nack counts as a delivery, so all but a success is settled by storing a copy and acking.

use std::time::Duration;

use busway_core::transport::{BrokerError, Outcome, Settlement, Successor};
use lapin::options::ChannelFlowOptions;
use tokio::time::{Instant, sleep};

use super::prefetch;
use super::session::Session;
use crate::error::Explain;
use crate::message::{Draft, Message};
use crate::names;
use crate::publish::{Publication, QUEUE_REFUSED};

/// How much is read into memory at a time, in order to be handed back.
const HAND_BACK_BYTES: usize = 8 << 20;

/// How long copies are offered to a full queue. Its buffer is the last resort, since RabbitMQ
/// offers a message from there only every three minutes.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(3);

impl Session {
    pub(super) async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        self.attend();
        let ours = batch.iter().filter_map(|one| Some((self.tag(&one.receipt)?, &one.outcome)));
        let is_done = |(_, outcome): &(u64, &Outcome)| matches!(outcome, Outcome::Done);
        self.finish(ours.clone().filter(is_done).map(|(tag, _)| tag));
        let replaced: Vec<_> = ours.filter(|one| !is_done(one)).collect();
        if replaced.is_empty() {
            return Ok(());
        }
        // Wait for a stopping consumer, or a copy pushed to it would count as delivered.
        self.until_retired().await;
        Box::pin(self.replace(&replaced)).await
    }

    /// Requeues, for other workers, messages that the core was never given.
    pub(super) async fn hand_back(&self, mut tags: &[u64]) -> Result<(), BrokerError> {
        while !tags.is_empty() {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            {
                let state = self.state();
                while bytes < HAND_BACK_BYTES
                    && let Some(&tag) = tags.split_off_first()
                {
                    bytes += state.ledger.size(tag);
                    batch.push((tag, &Outcome::Release));
                }
            }
            self.replace(&batch).await?;
        }
        Ok(())
    }

    async fn replace(&self, batch: &[(u64, &Outcome)]) -> Result<(), BrokerError> {
        let give_up = Instant::now() + WAIT_FOR_ROOM;
        loop {
            match self.replace_after(Duration::ZERO, batch).await {
                Err(error) if error.to_string() == QUEUE_REFUSED => {}
                replaced => return replaced,
            }
            if Instant::now() >= give_up {
                // A full queue drains only if its workers can let go of what they hold. With a
                // delay, their copies wait in the queue's buffer.
                return self.replace_after(Duration::from_millis(1), batch).await;
            }
            sleep(Duration::from_millis(5)).await;
        }
    }

    async fn replace_after(
        &self,
        least_delay: Duration,
        batch: &[(u64, &Outcome)],
    ) -> Result<(), BrokerError> {
        // Check the channel: a suspended process may not know yet that it has lost its messages.
        if self.round_trip().await.is_err() {
            return Ok(());
        }
        let (mut places, mut copies) = (Vec::new(), Vec::new());
        {
            let mut state = self.state();
            if state.failure.is_some() {
                return Ok(());
            }
            for &(tag, outcome) in batch {
                let held = match state.ledger.whole(tag) {
                    Ok(Some(held)) => held,
                    Ok(None) => continue,
                    Err(error) => return Err(self.unreadable(&mut state, &error)),
                };
                for index in (0..copy_count(outcome)).filter(|index| !held.stored.contains(index)) {
                    places.push((tag, index));
                    copies.push(self.copy(&held.message, outcome, index, least_delay));
                }
            }
        }
        let results = self.source.publisher.publish(copies).await;

        let mut complete = Vec::new();
        {
            let ledger = &mut self.state().ledger;
            for (&(tag, index), result) in places.iter().zip(&results) {
                if let (Ok(_), Some(held)) = (result, ledger.held(tag)) {
                    held.stored.push(index);
                }
            }
            for &(tag, outcome) in batch {
                if ledger.held(tag).is_some_and(|held| held.stored.len() >= copy_count(outcome)) {
                    complete.push(tag);
                }
            }
        }
        self.finish(complete);
        results.into_iter().try_for_each(|result| result.map(drop))
    }

    /// Acks all finished messages. Acks get no reply, so a round trip confirms that they arrived.
    pub(super) async fn flush(&self) -> Result<(), BrokerError> {
        // A crash would be counted against whatever is still prefetched.
        self.until_retired().await;
        loop {
            let is_all = {
                let mut state = self.state();
                self.acknowledge(&mut state, u64::MAX);
                state.ledger.last_straggler().is_none()
            };
            self.round_trip().await?;
            if is_all {
                return Ok(());
            }
        }
    }

    async fn round_trip(&self) -> Result<(), BrokerError> {
        let answer = self.channel.channel_flow(ChannelFlowOptions { active: true }).await;
        answer.map(drop).could_not("hear from a channel")
    }

    fn copy(
        &self,
        message: &Message,
        outcome: &Outcome,
        index: usize,
        least_delay: Duration,
    ) -> Result<Publication, BrokerError> {
        let queue = self.source.queue.as_str();
        let Outcome::Replace { successors, .. } = outcome else {
            let copy = Publication::to_queue(queue, Draft::handed_back(message))?;
            return Ok(copy.after(message.time_left().max(least_delay), self.source.delays));
        };
        let copy = Draft::copy(message);
        match &successors[index] {
            Successor::Retry { after, stamp } => {
                Ok(Publication::to_queue(queue, copy.stamp(stamp)?)?
                    .after(least_delay.max(*after), self.source.delays))
            }
            Successor::Dead { stamp } => {
                Publication::to_queue(&names::dead_letters(queue), copy.stamp(stamp)?)
            }
        }
    }

    fn finish(&self, tags: impl IntoIterator<Item = u64>) {
        let mut state = self.state();
        tags.into_iter().for_each(|tag| state.ledger.finish(tag));
        // With quick handlers the older messages soon finish, and one multiple ack covers all.
        let stragglers_up_to = if prefetch::is_large(state.prefetch) { 0 } else { u64::MAX };
        self.acknowledge(&mut state, stragglers_up_to);
    }
}

fn copy_count(outcome: &Outcome) -> usize {
    match outcome {
        Outcome::Done => 0,
        Outcome::Release => 1,
        Outcome::Replace { successors, .. } => successors.len(),
    }
}
