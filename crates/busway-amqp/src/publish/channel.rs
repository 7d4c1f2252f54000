//! The channel that all batches share, so that messages are stored in the order they were sent.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use busway_core::transport::{Accepted, BrokerError};
use futures_util::FutureExt;
use futures_util::future::{MaybeDone, maybe_done};
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions};
use lapin::types::ShortString;
use lapin::{BasicProperties, Channel, Confirmation, Connection};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Publication;
use crate::error::{Explain, cause};
use crate::names;

pub(crate) const QUEUE_REFUSED: &str = "RabbitMQ rejected the message: its queue is full or down";

pub(super) const SUBSCRIBER_REFUSED: &str =
    "a subscriber's queue on RabbitMQ is full or down; others may have the event";

/// Messages that the broker could not route, each with the last batch that it may belong to.
///
/// lapin attaches a return to the next confirm that arrives, which may be an earlier message's,
/// even one of an earlier batch. So each batch passes the returns that it has seen to the next.
type Returns = HashMap<Fingerprint, (u64, ShortString)>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Fingerprint(u64);

pub(super) struct ConfirmChannel {
    channel: Channel,
    frame_bytes: usize,
    latest: Mutex<Batch>,
    was_rejected: AtomicBool,
}

struct Batch {
    number: u64,
    returns: Option<oneshot::Receiver<Returns>>,
}

/// What is remembered of a message until its confirm comes.
struct Stub {
    exchange: &'static str,
    fingerprint: Fingerprint,
    body_bytes: usize,
}

type Confirm<F> = Pin<Box<MaybeDone<F>>>;

impl ConfirmChannel {
    pub(super) async fn open(connection: &Connection) -> Result<Self, BrokerError> {
        let channel = connection.create_channel().await.could_not("open a channel")?;
        channel.confirm_select(ConfirmSelectOptions::default()).await.could_not("get confirms")?;
        Ok(Self {
            channel,
            frame_bytes: connection.configuration().frame_max() as usize,
            latest: Mutex::new(Batch { number: 0, returns: None }),
            was_rejected: false.into(),
        })
    }

    /// Whether to replace the channel. On 3.10, a rejection during an election is permanent for it.
    pub(super) fn is_spent(&self) -> bool {
        self.was_rejected.load(Relaxed) || !self.channel.status().connected()
    }

    pub(super) async fn publish(
        &self,
        batch: Vec<Result<Publication, BrokerError>>,
    ) -> Vec<Result<Accepted, BrokerError>> {
        let (hand_on, handed_on) = oneshot::channel();
        let (number, earlier, mut sent) = {
            let mut latest = self.latest.lock();
            latest.number += 1;
            let sent: Vec<_> = batch.into_iter().map(|one| self.start(one?)).collect();
            (latest.number, latest.returns.replace(handed_on), sent)
        };

        // Last first, so that the task is woken for the batch and not for each message.
        for (_, confirm) in sent.iter_mut().rev().flatten() {
            confirm.await;
        }
        let mut returns = match earlier {
            Some(earlier) => earlier.await.ok(),
            None => Some(Returns::new()),
        };

        let last_batch = self.latest.lock().number;
        let answers: Vec<_> = (sent.into_iter())
            .map(|one| {
                let (stub, mut confirm) = one?;
                let confirmation = confirm.as_mut().take_output().ok_or_else(no_answer)?;
                let confirmation = confirmation.map_err(|error| stub.failure(&error))?;
                let is_ack = confirmation.is_ack();
                if let (Some(returned), Some(returns)) = (confirmation.take_message(), &mut returns)
                {
                    let (exchange, key) = (returned.exchange.as_str(), &returned.routing_key);
                    let fingerprint = Fingerprint::of(exchange, key, &returned.properties);
                    returns.insert(fingerprint, (last_batch, key.clone()));
                }
                if !is_ack {
                    self.was_rejected.store(true, Relaxed);
                    return Err(stub.rejection());
                }
                Ok(stub)
            })
            .collect();

        let verdict = |stub: Stub| stub.verdict(returns.as_ref().ok_or_else(no_answer)?);
        let results = answers.into_iter().map(|answer| answer.and_then(verdict)).collect();
        if let Some(mut returns) = returns {
            returns.retain(|_, (last_batch, _)| *last_batch > number);
            let _ = hand_on.send(returns);
        }
        results
    }

    /// Queues the message for writing before it returns.
    fn start(
        &self,
        Publication { exchange, routing_key, draft }: Publication,
    ) -> Result<(Stub, Confirm<impl Future<Output = lapin::Result<Confirmation>>>), BrokerError>
    {
        let (properties, body) = draft.finish(self.frame_bytes)?;
        let fingerprint = Fingerprint::of(exchange, &routing_key, &properties);
        let stub = Stub { exchange, fingerprint, body_bytes: body.len() };
        // The plugin reports every message that it holds back as unroutable.
        let options =
            BasicPublishOptions { mandatory: exchange != names::PLUGIN, immediate: false };
        let mut confirm = Box::pin(maybe_done(async move {
            let channel = &self.channel;
            channel
                .basic_publish(exchange.into(), routing_key, options, &body, properties)
                .await?
                .await
        }));
        confirm.as_mut().now_or_never();
        Ok((stub, confirm))
    }
}

impl Fingerprint {
    fn of(exchange: &str, routing_key: &ShortString, properties: &BasicProperties) -> Self {
        let mut hasher = DefaultHasher::new();
        (exchange, routing_key, properties.message_id()).hash(&mut hasher);
        Self(hasher.finish())
    }
}

impl Stub {
    fn verdict(&self, returns: &Returns) -> Result<Accepted, BrokerError> {
        match (returns.get(&self.fingerprint), self.exchange) {
            (None, _) => Ok(Accepted::Stored),
            (Some(_), names::EVENTS) => Ok(Accepted::NoSubscriber),
            (Some((_, queue)), names::DEFAULT_EXCHANGE) => Err(missing(queue.as_str())),
            (Some(_), level) => Err(missing(level)),
        }
    }

    fn rejection(&self) -> BrokerError {
        if self.exchange == names::EVENTS {
            BrokerError::unknown(SUBSCRIBER_REFUSED)
        } else {
            BrokerError::unavailable(QUEUE_REFUSED)
        }
    }

    /// A closed channel fails every unconfirmed message, but the error may show this one caused it.
    fn failure(&self, error: &lapin::Error) -> BrokerError {
        let cause = cause(error);
        let about_its_exchange = match self.exchange {
            names::DEFAULT_EXCHANGE => cause.contains("exchange 'amq.default'"),
            exchange => cause.contains(&format!("exchange '{exchange}'")),
        };
        if about_its_exchange {
            crate::error::explain(error, "publish")
        } else if cause.contains(&format!("message size {} ", self.body_bytes)) {
            BrokerError::refused(format_args!("RabbitMQ refused the message: {cause}"))
        } else {
            BrokerError::unknown(format_args!("RabbitMQ did not confirm the message: {cause}"))
        }
    }
}

fn missing(queue: &str) -> BrokerError {
    BrokerError::missing(format_args!("RabbitMQ has no queue '{queue}'"))
}

fn no_answer() -> BrokerError {
    BrokerError::unknown("RabbitMQ's answer was lost with that to an earlier send")
}
