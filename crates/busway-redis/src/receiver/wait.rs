//! Blocks until an entry arrives, while still handling due messages and expired leases on time.

use std::pin::{Pin, pin};
use std::sync::atomic::Ordering;
use std::time::Duration;

use busway_core::transport::{BrokerError, Delivery};
use futures_util::FutureExt;
use redis::cmd;
use tokio::sync::broadcast::error::RecvError;

use super::RedisReceiver;
use super::batch::Batch;
use super::fetch::Source;
use crate::queue::millis;
use crate::server::{Address, Connection, News, Reply, parse};

/// The connection that blocks.
pub(super) struct Listener {
    connection: Connection,
    /// Absent if the user may not ask for it.
    client_id: Option<u64>,
}

impl RedisReceiver {
    pub(super) async fn block(
        &self,
        max: usize,
        poll: Duration,
    ) -> Result<Vec<Delivery>, BrokerError> {
        let mut batch = Batch::new(max);
        if self.may_have_more.load(Ordering::Relaxed) {
            let taken = self.take(Source::New, &mut batch).await;
            // Return what was already taken. The next call will meet any error again.
            if !batch.deliveries.is_empty() {
                return Ok(batch.deliveries);
            }
            taken?;
        }
        let server = &self.queue.server;
        let primary = server.primary_for(&self.queue.stream).await?;
        self.listener.discard_if(|it| it.connection.is_stale() || it.connection.address != primary);
        let listener = self.listener.lend(|| self.listen(&primary)).await?;

        let mut news = self.news.lock().await;
        if self.hear_and_tend(&mut news).await? {
            listener.keep();
            return Ok(Vec::new());
        }
        let reply = self.read_while_tending(&listener, &mut news, poll).await;
        if listener.connection.is_stale() {
            server.forget_topology();
        }
        // With no reply the read is still blocked, and only closing its connection ends it.
        if let Some(reply) = reply {
            batch.add_read(reply, 0)?;
            self.may_have_more.store(!batch.deliveries.is_empty(), Ordering::Relaxed);
            listener.keep();
        }
        Ok(batch.deliveries)
    }

    async fn listen(&self, primary: &Address) -> Result<Listener, BrokerError> {
        let connection = self.queue.server.dial(primary).await?;
        let client_id = parse(connection.call(cmd("CLIENT").arg("ID")).await).ok();
        Ok(Listener { connection, client_id })
    }

    async fn hear_and_tend(&self, news: &mut Option<News>) -> Result<bool, BrokerError> {
        if news.is_none() {
            *news = Some(self.queue.server.subscribe(&self.queue.delayed).await?);
            // Notices may have been missed before this subscription.
            self.next_due.ring_within(Duration::ZERO);
        }
        self.tend().await
    }

    /// Waits for one notice on the queue's channel, and sets the alarm by it.
    async fn follow(&self, news: &mut Option<News>) {
        let Some(channel) = news else { return };
        match channel.recv().await {
            Ok(notice) => {
                let delay = Duration::from_millis(notice.text.parse().unwrap_or_default());
                self.next_due.ring_after(notice.heard_at, delay);
            }
            Err(RecvError::Lagged(_)) => self.next_due.ring_within(Duration::ZERO),
            Err(RecvError::Closed) => *news = None,
        }
    }

    /// A message that falls due is moved into the stream, where the blocked read finds it.
    async fn read_while_tending(
        &self,
        listener: &Listener,
        news: &mut Option<News>,
        poll: Duration,
    ) -> Option<Reply> {
        // Nothing is known of the sizes of entries to come. The next wait takes any that follow.
        let mut command = self.read(0, 1);
        // A timeout of zero would mean for ever.
        command.arg("BLOCK").arg(millis(poll).clamp(1, i32::MAX as u64));
        command.arg("STREAMS").arg(&self.queue.stream).arg(">");
        let mut read = pin!(listener.connection.call(&command));
        loop {
            tokio::select! {
                biased;
                reply = &mut read => return Some(reply),
                () = self.follow(news) => {}
                () = self.next_due.rung() => {}
                () = self.next_expiry.rung() => {}
            }
            // An error also ends the wait, so that the next fetch reports it.
            if self.hear_and_tend(news).await.unwrap_or(true) {
                return self.interrupt(listener, read).await;
            }
        }
    }

    /// Ends a read without losing entries that are already on their way.
    async fn interrupt(
        &self,
        Listener { connection, client_id }: &Listener,
        mut read: Pin<&mut impl Future<Output = Reply>>,
    ) -> Option<Reply> {
        while let Some(id) = client_id {
            let unblock = cmd("CLIENT").arg("UNBLOCK").arg(id).take();
            if self.queue.server.call_on(&connection.address, &unblock).await.is_err() {
                break;
            }
            // The read may not have reached the server yet, and then has to be unblocked again.
            if let Ok(reply) = tokio::time::timeout(Duration::from_millis(50), &mut read).await {
                return Some(reply);
            }
        }
        read.now_or_never()
    }
}
