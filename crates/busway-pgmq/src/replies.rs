//! Replies pass through an unlogged table, since a notification holds less than 8,000 bytes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use busway_core::envelope::{Envelope, header};
use busway_core::transport::{self, BrokerError, Outgoing, Receiver};
use busway_postgres::database::{Database, Lane, TextHeaders, Watch, statements};
use busway_postgres::queue::envelope;
use busway_postgres::sqlx::{self, postgres::PgBindIterExt};
use futures_util::stream;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

const TAKEN_AT_ONCE: u16 = 512;
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
/// Behind a pooler, how soon an inbox looks after a request or a reply.
const SHORTEST_POLL: Duration = Duration::from_millis(2);
const SWEEP_EVERY: Duration = Duration::from_secs(10);
/// Deletes the replies that nobody took, and gives a row if younger ones are left.
const SWEEP: &str = "WITH swept AS (DELETE FROM busway.replies WHERE sent_at < now() - interval '30 s') \
                     SELECT FROM busway.replies WHERE sent_at >= now() - interval '30 s' LIMIT 1";

#[derive(Debug)]
pub(crate) struct Replies {
    database: Database,
    /// When the latest request was sent through a pooler.
    asked: watch::Sender<Instant>,
    has_sweeper: AtomicBool,
    /// Whether the table may still hold replies that the sweeper has to delete.
    needs_sweep: AtomicBool,
}

struct TableInbox {
    database: Database,
    address: String,
    watch: Watch,
    asked: watch::Receiver<Instant>,
    answered: Instant,
    /// Whether the latest look took all that there was.
    is_drained: bool,
}

impl Replies {
    pub(crate) fn new(database: &Database) -> Arc<Self> {
        Arc::new(Self {
            database: database.clone(),
            asked: watch::Sender::new(Instant::now()),
            has_sweeper: AtomicBool::new(false),
            needs_sweep: AtomicBool::new(false),
        })
    }

    pub(crate) async fn inbox(&self, address: &str) -> Box<dyn Receiver> {
        let inbox = TableInbox {
            database: self.database.clone(),
            address: address.to_owned(),
            watch: self.database.watch(&format!("inbox_{address}")).await,
            asked: self.asked.subscribe(),
            answered: Instant::now(),
            is_drained: false,
        };
        transport::inbox(stream::try_unfold(inbox, |mut inbox| async {
            Ok(Some((inbox.receive().await?, inbox)))
        }))
    }

    /// Speeds up the inboxes' polling if `sent` holds a request and a pooler blocks notifications.
    pub(crate) fn expect_for(&self, sent: &[Outgoing]) {
        let is_request = |sent: &Outgoing| sent.envelope.headers.get(header::REPLY_TO).is_some();
        if self.database.is_pooled() && sent.iter().any(is_request) {
            self.asked.send_replace(Instant::now());
        }
    }

    pub(crate) async fn send(self: &Arc<Self>, batch: &[Outgoing]) -> Result<(), BrokerError> {
        if !self.has_sweeper.swap(true, Ordering::Relaxed) {
            tokio::spawn(sweep(Arc::downgrade(self)));
        }
        for part in statements(batch, |reply| reply.envelope.size()) {
            let query = sqlx::query(include_str!("send_replies.sql"))
                .bind(part.iter().map(|reply| reply.destination.queue()).bind_iter())
                .bind(part.iter().map(|reply| &*reply.envelope.body).bind_iter())
                .bind(part.iter().map(|reply| TextHeaders(&reply.envelope.headers)).bind_iter());
            let sent = self.database.run(Lane::Leases, "send replies", query).await;
            self.needs_sweep.store(true, Ordering::Relaxed);
            sent?;
        }
        Ok(())
    }
}

async fn sweep(replies: Weak<Replies>) {
    loop {
        sleep(SWEEP_EVERY).await;
        let Some(replies) = replies.upgrade() else { return };
        if replies.needs_sweep.swap(false, Ordering::Relaxed) {
            let swept = replies.database.run(Lane::Admin, "sweep replies", sqlx::query(SWEEP));
            if !matches!(timeout(STATEMENT_TIMEOUT, swept).await, Ok(Ok(left)) if left.is_empty()) {
                replies.needs_sweep.store(true, Ordering::Relaxed);
            }
        }
    }
}

impl TableInbox {
    /// Waits until replies may be there.
    async fn wait(&mut self) {
        let mut poll = self.database.poll();
        if self.database.is_pooled() {
            let quiet_for = self.answered.max(*self.asked.borrow_and_update()).elapsed();
            poll = (quiet_for / 4).clamp(SHORTEST_POLL, poll);
        }
        tokio::select! {
            _ = timeout(poll, self.watch.raised()) => {}
            Ok(()) = self.asked.changed() => sleep(SHORTEST_POLL).await,
        }
    }

    async fn take(&self) -> Result<Vec<Envelope>, BrokerError> {
        const TASK: &str = "receive replies";
        self.watch.take();
        let query = sqlx::query(include_str!("take_replies.sql"))
            .bind(&self.address)
            .bind(i64::from(TAKEN_AT_ONCE));
        let taken = timeout(STATEMENT_TIMEOUT, self.database.run(Lane::Leases, TASK, query)).await;
        let rows = taken.map_err(|_| {
            let address = self.database.address();
            BrokerError::unknown(format_args!("cannot {TASK} at {address}: no answer came"))
        })??;
        let replies: sqlx::Result<_> = rows.iter().map(|row| envelope(row, 0)).collect();
        replies.map_err(|cause| self.database.error(TASK, &cause))
    }

    async fn receive(&mut self) -> Result<Vec<Envelope>, BrokerError> {
        loop {
            if self.is_drained {
                self.wait().await;
            }
            self.is_drained = false;
            let replies = self.take().await?;
            self.is_drained = replies.len() < TAKEN_AT_ONCE.into();
            if !replies.is_empty() {
                self.answered = Instant::now();
                return Ok(replies);
            }
        }
    }
}
