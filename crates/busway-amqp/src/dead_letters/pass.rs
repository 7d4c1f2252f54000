//! Reads a quorum queue and leaves it in the same order.
//!
//! AMQP can read further only by holding what was read, up to a consumer's prefetch. So a pass
//! takes the queue in chunks, each on its own channel, which stays open to hold that chunk.
//!
//! Closing a channel returns its letters in order, but behind any that an earlier pass returned
//! and this one has not reached. So a pass takes all of those too before it ends.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use busway_core::transport::{BrokerError, Receipt};
use futures_util::{FutureExt, StreamExt};
use lapin::protocol::constants::REPLY_SUCCESS;
use lapin::types::ShortString;
use lapin::{Channel, Connection, Queue};
use tokio::time::{Instant, sleep, timeout};

use super::renewal::Keeping;
use crate::connection::{Dialer, HEARTBEAT};
use crate::error::{Explain, deleted, short};
use crate::message::Message;
use crate::publish::Publisher;
use crate::topology::inspect;

/// How many bytes of letters a pass may read ahead of its caller.
const READ_AHEAD_BYTES: usize = 16 << 20;

/// What a letter takes in memory beside its body, roughly.
const LETTER_BYTES: usize = 4 << 10;

/// How long to wait for another reader to finish, or for letters to be back in their queue.
const PATIENCE: Duration = Duration::from_secs(8);

pub(super) struct Letter {
    pub(super) receipt: Receipt,
    pub(super) routing_key: ShortString,
    pub(super) message: Message,
}

impl Letter {
    /// Why it is dead, if RabbitMQ and not a worker made it so.
    pub(super) fn brokers_error(&self) -> Option<String> {
        let reason = self.message.death_reason()?;
        Some(format!("RabbitMQ took the message out of its queue: {reason}"))
    }
}

pub(super) struct Pass {
    /// A separate connection, so that a long pass cannot use up the workers' channels.
    pub(super) connection: Connection,
    pub(super) publisher: Arc<Publisher>,
    lookout: Channel,
    pub(super) queue: ShortString,
    pub(super) keeping: Keeping,
    pub(super) has_copied: bool,
    pub(super) total: usize,
    taken: usize,
    largest: usize,
    ahead: VecDeque<Letter>,
    /// The chunks that still hold a letter, by the position of their first letter.
    chunks: BTreeMap<u64, Chunk>,
    streak: Streak,
}

struct Chunk {
    channel: Channel,
    held: usize,
}

/// The latest run of consecutive letters that earlier passes have returned equally often.
#[derive(Default)]
struct Streak {
    returns: u32,
    length: usize,
}

impl Streak {
    fn extend(&mut self, returns: u32) {
        let length = if returns == self.returns { self.length + 1 } else { 1 };
        *self = Self { returns, length };
    }

    /// Estimates how many more letters earlier passes returned. Each pass reads at least one letter
    /// further than the last, and every later pass must also take any that this overestimates.
    fn guess_remainder(&self) -> usize {
        (self.returns as usize).max(self.length / 2)
    }
}

impl Pass {
    pub(super) async fn open(
        dialer: &Dialer,
        publisher: Arc<Publisher>,
        queue: &str,
    ) -> Result<Self, BrokerError> {
        let connection = dialer.dial("dead letters", HEARTBEAT).await?;
        let lookout = connection.create_channel().await.could_not("open a channel")?;
        let total = watch(&lookout, queue, |queue| queue.consumer_count() == 0).await?;
        Ok(Self {
            connection,
            publisher,
            lookout,
            keeping: Keeping::Returning(0),
            queue: short("queue name", queue)?,
            total: total.message_count() as usize,
            has_copied: false,
            taken: 0,
            largest: 0,
            ahead: VecDeque::new(),
            chunks: BTreeMap::new(),
            streak: Streak::default(),
        })
    }

    /// Up to `max` letters, in the order of their receipts.
    pub(super) async fn next(&mut self, max: usize) -> Result<Vec<Letter>, BrokerError> {
        while self.ahead.len() < max && self.taken < self.total {
            self.take_chunk(self.read_ahead().max(max - self.ahead.len())).await?;
        }
        Ok(self.ahead.drain(..max.min(self.ahead.len())).collect())
    }

    fn read_ahead(&self) -> usize {
        self.taken.clamp(1, self.most_ahead())
    }

    fn most_ahead(&self) -> usize {
        (READ_AHEAD_BYTES / (self.largest + LETTER_BYTES)).max(1)
    }

    async fn take_chunk(&mut self, size: usize) -> Result<(), BrokerError> {
        let action = format!("read queue '{}'", self.queue);
        let size = u16::try_from(size.min(self.total - self.taken)).unwrap_or(u16::MAX);
        let position = self.taken as u64;
        let channel = self.connection.create_channel().await.could_not(&action)?;
        self.chunks.insert(position, Chunk { channel: channel.clone(), held: size.into() });
        let consumer = async {
            // In a transaction, many acks are one write, which closing the channel cannot lose.
            channel.tx_select().await?;
            channel.basic_qos(size, Default::default()).await?;
            let queue = self.queue.clone();
            channel.basic_consume(queue, "".into(), Default::default(), Default::default()).await
        };
        let mut consumer = consumer.await.could_not(&action)?;

        let (end, mut most_returns) = (self.taken + usize::from(size), 0);
        while self.taken < end.min(self.total) {
            let Ok(next) = timeout(Duration::from_secs(2), consumer.next()).await else {
                // Someone else may have emptied the queue since it was counted.
                if inspect(&channel, self.queue.as_str()).await?.message_count() == 0 {
                    self.total = self.taken;
                }
                continue;
            };
            let delivery = next.ok_or_else(|| deleted(&action))?.could_not(&action)?;
            self.taken += 1;
            self.largest = self.largest.max(delivery.data.len());
            let letter = Letter {
                receipt: Receipt::new(position.into(), delivery.delivery_tag),
                routing_key: delivery.routing_key.clone(),
                message: delivery.into(),
            };
            most_returns = most_returns.max(letter.message.times_returned());
            self.streak.extend(letter.message.times_returned());
            self.ahead.push_back(letter);
        }
        channel.basic_cancel(consumer.tag(), Default::default()).await.could_not(&action)?;
        self.vet(position, most_returns).await;
        Ok(())
    }

    /// Deletes letters that this pass holds. The receipts are sorted, and each comes once.
    pub(super) async fn remove(&mut self, receipts: &[Receipt]) -> Result<(), BrokerError> {
        for receipts in receipts.chunk_by(|a, b| a.entry == b.entry) {
            let position = receipts[0].entry as u64;
            let Some(chunk) = self.chunks.get_mut(&position) else { continue };
            for receipt in receipts {
                chunk.channel.basic_ack(receipt.turn, Default::default()).now_or_never();
            }
            chunk
                .channel
                .tx_commit()
                .await
                .could_not(format_args!("remove from '{}'", self.queue))?;
            chunk.held -= receipts.len();
            if chunk.held == 0 {
                self.chunks.remove(&position);
            }
        }
        Ok(())
    }

    /// Returns what the pass holds, in order. `page` is what the caller had last.
    pub(super) async fn end(mut self, mut page: Vec<Letter>) -> Result<(), BrokerError> {
        loop {
            page.extend(self.ahead.drain(..));
            let is_copying = matches!(self.keeping, Keeping::Copying(_));
            let wanted = match self.streak.returns {
                _ if self.taken >= self.total => 0,
                _ if is_copying && (self.has_copied || !page.is_empty()) => self.read_ahead(),
                1.. if !self.chunks.is_empty() => {
                    self.streak.guess_remainder().min(self.most_ahead())
                }
                _ => 0,
            };
            // Take more before releasing the page, so that no other pass finds the queue free.
            if wanted > 0 {
                self.take_chunk(wanted).await?;
            }
            self.keep(std::mem::take(&mut page)).await?;
            if wanted == 0 {
                break;
            }
        }
        while let Some((_, Chunk { channel, .. })) = self.chunks.pop_first() {
            channel.close(REPLY_SUCCESS, "OK".into()).await.could_not("close a channel")?;
            // A queue counts a cancelled consumer for as long as it holds a message. A queue that
            // is too busy to answer is reported as empty, so wait for a count above zero.
            let later = self.chunks.len();
            let is_back = |queue: &Queue| {
                queue.consumer_count() as usize <= later && queue.message_count() > 0
            };
            watch(&self.lookout, self.queue.as_str(), is_back).await?;
        }
        self.connection.close(REPLY_SUCCESS, "OK".into()).await.could_not("close a connection")
    }
}

async fn watch(
    channel: &Channel,
    queue: &str,
    is_ready: impl Fn(&Queue) -> bool,
) -> Result<Queue, BrokerError> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        let counts = inspect(channel, queue).await?;
        if is_ready(&counts) {
            return Ok(counts);
        }
        sleep(start.elapsed() / 4).await;
    }
    Err(BrokerError::unavailable(format_args!(
        "someone else is reading queue '{queue}' on RabbitMQ: try again when they are done"
    )))
}
