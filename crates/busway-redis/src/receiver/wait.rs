//! Blocking until an entry arrives, while delayed messages and leases are kept to time.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use busway_core::transport::{BrokerError, Delivery};
use futures_util::FutureExt;
use redis::cmd;

use super::RedisReceiver;
use super::fetch::deliver;
use crate::queue::millis;
use crate::server::{Address, Connection, Reply, parse};

/// The connection that blocks. It also hears the queue's channel, so news cannot be lost without
/// the read failing too.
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
        let server = &self.queue.server;
        let primary = server.primary_for(&self.queue.stream).await?;
        self.listener.discard_if(|it| it.connection.is_stale() || it.connection.address != primary);
        let listener = self.listener.lend(|| self.listen(&primary)).await?;

        let mut found = Vec::new();
        if self.tend().await? {
            listener.keep();
            return Ok(found);
        }
        let reply = self.read_while_tending(&listener, max, poll).await;
        if listener.connection.is_stale() {
            server.forget_topology();
        }
        // With no reply the read is still blocked, and only closing its connection ends it.
        if let Some(reply) = reply {
            deliver(reply, 0, &mut found)?;
            listener.keep();
        }
        Ok(found)
    }

    async fn listen(&self, primary: &Address) -> Result<Listener, BrokerError> {
        let next_due = Arc::clone(&self.next_due);
        let on_news = move |delay: &str| {
            next_due.ring_within(Duration::from_millis(delay.parse().unwrap_or_default()));
        };
        let connection = self.queue.server.dial(primary, on_news).await?;
        if let Err(error) = connection.call(cmd("SUBSCRIBE").arg(&self.queue.delayed)).await {
            if connection.is_stale() {
                return Err(error);
            }
            tracing::warn!(
                %error,
                channel = self.queue.delayed,
                "delayed messages may wait for the next poll; let the Redis user use this channel"
            );
        }
        // Nobody was listening until now.
        self.next_due.ring_within(Duration::ZERO);
        let client_id = parse(connection.call(cmd("CLIENT").arg("ID")).await).ok();
        Ok(Listener { connection, client_id })
    }

    /// A message that falls due is moved into the stream, where the blocked read finds it.
    async fn read_while_tending(
        &self,
        listener: &Listener,
        max: usize,
        poll: Duration,
    ) -> Option<Reply> {
        let mut command = self.read(0, max);
        // A timeout of zero would mean for ever.
        command.arg("BLOCK").arg(millis(poll).clamp(1, i32::MAX as u64));
        command.arg("STREAMS").arg(&self.queue.stream).arg(">");
        let mut read = pin!(listener.connection.call(&command));
        loop {
            tokio::select! {
                biased;
                reply = &mut read => return Some(reply),
                () = self.next_due.rung() => {}
                () = self.next_expiry.rung() => {}
            }
            // After an error too it is over to a fetch, which will report it.
            if self.tend().await.unwrap_or(true) {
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
