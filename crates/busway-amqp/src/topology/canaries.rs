//! Finds the policies that lose messages. AMQP cannot read a policy, so Busway keeps a few messages
//! (canaries) that nothing else removes, and checks whether they are still there.
//!
//! A `message-ttl` applies only to messages that arrive after it was set. So one canary is as old
//! as the virtual host, and shows even a long time to live. Another is replaced at each start, and
//! shows a policy that came later. An exchange, which no policy deletes, says that they were planted.

use std::time::Duration;

use busway_core::transport::BrokerError;
use lapin::ExchangeKind;

use super::part::Part;
use super::{Topology, if_exists, layout, looks_empty};
use crate::error::Explain;
use crate::names::{CANARIES, FRESH_CANARY, FULL_CANARY, OLD_CANARY};

/// Longer than a process that replaces the fresh canary holds it.
const SECOND_LOOK_AFTER: Duration = Duration::from_millis(100);

const NOTE: &str = "Busway notices a policy that removes this message";

#[derive(Clone, Copy, PartialEq)]
enum Canary {
    Alive,
    Gone,
    QueueGone,
}

impl Topology {
    pub(super) async fn has_canaries(&self) -> Result<bool, BrokerError> {
        self.has_all(&[marker()]).await
    }

    /// Publishes the canaries only once, since replacing a lost one would hide a harmful policy.
    pub(super) async fn plant_canaries_and_save(&self) -> Result<(), BrokerError> {
        let plant = async {
            self.create(&layout::canaries()).await?;
            self.publisher.put(OLD_CANARY, &NOTE).await?;
            self.publisher.put(FRESH_CANARY, &NOTE).await
        };
        // Under an alarm nothing can be published, and a later start plants them.
        let is_planted = !self.has_canaries().await? && plant.await.is_ok();
        self.save_new_queues().await?;
        if is_planted { self.create(&[marker()]).await } else { Ok(()) }
    }

    /// Puts a new message in the place of the fresh canary, if that is alive.
    pub(crate) async fn refresh_canary(&self) -> Result<(), BrokerError> {
        if self.ready(FRESH_CANARY).await? == 0 {
            return Err(BrokerError::missing(format_args!("queue '{FRESH_CANARY}' is empty")));
        }
        self.publisher.put(FRESH_CANARY, &NOTE).await?;
        let channel = self.connections.channel().await?;
        let remove_older = async {
            while let Some(got) = channel.basic_get(FRESH_CANARY.into(), Default::default()).await?
                && got.message_count > 0
            {
                channel.basic_ack(got.delivery_tag, Default::default()).await?;
                if got.message_count == 1 {
                    break;
                }
            }
            Ok(())
        };
        remove_older.await.could_not(format_args!("read queue '{FRESH_CANARY}'"))
    }

    /// What the canaries say of the policies, with the fix.
    pub(crate) async fn harmful_policies(&self) -> Result<Vec<String>, BrokerError> {
        if !self.has_canaries().await? {
            return Ok(Vec::new());
        }
        let fates = [self.canary(OLD_CANARY).await?, self.canary(FRESH_CANARY).await?];
        let mut risks = Vec::new();
        let fix = "keep it off Busway's queues and its endpoints'";
        let reset = format!("then delete exchange '{CANARIES}' to clear this finding");
        if fates.contains(&Canary::Gone) {
            risks.push(format!(
                "a RabbitMQ policy with `message-ttl`, or a purge, has emptied a '{CANARIES}' \
                 queue. Such a policy deletes dead letters and the list of endpoints: {fix}, {reset}"
            ));
        }
        if fates.contains(&Canary::QueueGone) {
            risks.push(format!(
                "a RabbitMQ policy with `expires`, or an operator, has deleted a '{CANARIES}' \
                 queue. Such a policy deletes delayed messages, retries and dead letters: {fix}, \
                 {reset}"
            ));
        }
        if self.drops_head().await.unwrap_or(false) {
            risks.push(format!(
                "a RabbitMQ policy sets `overflow` to `drop-head`, under which a full queue drops \
                 messages and a crash can lose delayed ones: use `reject-publish`, or {fix}"
            ));
        }
        Ok(risks)
    }

    /// Whether a policy has set `overflow` to `drop-head`. A quorum queue that rejects publishes
    /// takes one message over its limit, here zero, so a queue that keeps none has been overridden.
    async fn drops_head(&self) -> Result<bool, BrokerError> {
        if self.ready(FULL_CANARY).await? > 0 {
            return Ok(false);
        }
        self.publisher.put(FULL_CANARY, &NOTE).await?;
        Ok(self.canary(FULL_CANARY).await? == Canary::Gone)
    }

    async fn canary(&self, queue: &str) -> Result<Canary, BrokerError> {
        match if_exists(self.counts(queue).await)? {
            None => return Ok(Canary::QueueGone),
            Some(counts) if !looks_empty(&counts) => return Ok(Canary::Alive),
            Some(_) => tokio::time::sleep(SECOND_LOOK_AFTER).await,
        }
        if !looks_empty(&self.counts(queue).await?) {
            return Ok(Canary::Alive);
        }
        // A count is also zero if the queue is slow to answer, but a get waits for it.
        let channel = self.connections.channel().await?;
        let got = channel.basic_get(queue.into(), Default::default()).await;
        Ok(got
            .could_not(format_args!("read queue '{queue}'"))?
            .map_or(Canary::Gone, |_| Canary::Alive))
    }
}

fn marker() -> Part {
    Part::exchange(CANARIES, ExchangeKind::Fanout)
}
