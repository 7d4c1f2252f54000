//! One worker's consumer of one queue.
//!
//! A lease is an entry's idle time in the group's pending list, and its length is part of the
//! holder's consumer name, so workers with different leases can share a queue.

mod alarm;
mod batch;
mod fetch;
mod settle;
mod sole;
mod take;
mod wait;

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;

use busway_core::async_trait;
use busway_core::transport::{
    BrokerError, Delivery, Link, Receipt, Receiver, Renewal, Runtime, Settlement,
};
use parking_lot::Mutex;
use redis::{RedisWrite, ToRedisArgs};
use uuid::Uuid;

use crate::queue::entry::EntryId;
use crate::queue::{Queue, millis};
use crate::server::{News, is_missing};
use alarm::Alarm;
use batch::Batch;
pub(crate) use sole::SoleReceiver;
use wait::Listener;

/// Who creates the consumer group again when it is lost.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Repair {
    ByCaller,
    /// The core declares endpoints' queues, but no waiting list.
    ByReceiver,
}

pub(crate) struct RedisReceiver {
    queue: Queue,
    repair: Repair,
    worker: String,
    lease: Duration,
    claims: AtomicU64,
    /// When a delayed message next falls due, or one that was handed back waits.
    next_due: Alarm,
    /// When any worker's lease next runs out.
    next_expiry: Alarm,
    /// The size of recent entries.
    usual_size: AtomicUsize,
    /// Whether the latest read may have left new entries behind.
    may_have_more: AtomicBool,
    listener: Link<Listener>,
    /// The queue's channel, which tells of a sooner due time.
    news: tokio::sync::Mutex<Option<News>>,
    /// Entries that we acknowledged, and that an older pending one keeps from being trimmed.
    untrimmed: Mutex<Vec<EntryId>>,
}

impl RedisReceiver {
    pub(crate) fn new(queue: Queue, lease: Duration, repair: Repair) -> Self {
        Self {
            queue,
            repair,
            worker: Uuid::now_v7().simple().to_string(),
            lease,
            claims: AtomicU64::new(0),
            next_due: Alarm::new(),
            next_expiry: Alarm::new(),
            usual_size: AtomicUsize::new(take::FIRST_GUESS),
            may_have_more: AtomicBool::new(false),
            listener: Link::default(),
            news: tokio::sync::Mutex::default(),
            untrimmed: Mutex::default(),
        }
    }

    fn consumer(&self, claim: u64) -> Consumer<'_> {
        Consumer { receiver: self, claim }
    }

    /// The arguments by which a script checks that a delivery is still ours.
    pub(crate) fn fence(&self, receipt: &Receipt) -> (EntryId, Consumer<'_>) {
        (EntryId(receipt.entry), self.consumer(Turn::from(receipt).claim))
    }

    async fn repaired<T>(&self, result: Result<T, BrokerError>) -> Result<T, BrokerError> {
        if self.repair == Repair::ByReceiver && result.as_ref().is_err_and(is_missing) {
            self.queue.create().await?;
        }
        result
    }
}

#[async_trait]
impl Receiver for RedisReceiver {
    async fn fetch(&self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        let mut batch = Batch::new(max);
        match self.fetch_into(&mut batch).await {
            // Return what was already taken. The next fetch will meet the error again.
            Err(error) if batch.deliveries.is_empty() => self.repaired(Err(error)).await,
            _ => Ok(batch.deliveries),
        }
    }

    async fn wait(&self, max: usize, poll: Duration) -> Result<Vec<Delivery>, BrokerError> {
        self.repaired(self.block(max, poll).await).await
    }

    async fn renew(&self, receipts: &[Receipt], on: Runtime) -> Result<Renewal, BrokerError> {
        let lost = match on {
            Runtime::Application => self.renew_leases(&self.queue, receipts).await,
            Runtime::Standby => self.renew_leases(&self.queue.on_standby(), receipts).await,
        };
        lost.map(Renewal::except)
    }

    async fn settle(&self, batch: &[Settlement]) -> Result<(), BrokerError> {
        self.carry_out(batch).await
    }

    async fn close(&self) -> Result<(), BrokerError> {
        self.listener.discard_if(|_| true);
        self.leave().await
    }
}

/// A consumer name. New entries are read under claim 0, and each reclaim has a number of its own,
/// so that no entry is ever delivered twice to one name.
pub(crate) struct Consumer<'a> {
    receiver: &'a RedisReceiver,
    claim: u64,
}

impl ToRedisArgs for Consumer<'_> {
    fn write_redis_args<W: ?Sized + RedisWrite>(&self, out: &mut W) {
        let Self { receiver: RedisReceiver { worker, lease, .. }, claim } = self;
        out.write_arg_fmt(format_args!("{worker}.{claim}:lease={}", millis(*lease)));
    }
}

/// What [`Receipt::turn`] holds.
struct Turn {
    claim: u64,
    /// Whether the envelope holds all that the entry does, so that a copy can be made from it.
    is_whole: bool,
}

impl Turn {
    fn receipt(self, id: EntryId) -> Receipt {
        Receipt::new(id.0, self.claim << 1 | u64::from(self.is_whole))
    }
}

impl From<&Receipt> for Turn {
    fn from(receipt: &Receipt) -> Self {
        Self { claim: receipt.turn >> 1, is_whole: receipt.turn & 1 == 1 }
    }
}
