//! An inbox is a list that expires, which its bus pops on a connection of its own.
//!
//! A channel would lose the replies that come during a reconnection, and Redis drops a subscriber
//! that falls a few large replies behind.

use std::sync::Arc;
use std::time::Duration;

use busway_core::async_trait;
use busway_core::envelope::Envelope;
use busway_core::transport::{BrokerError, Inbox, Reply};
use futures_util::stream::{self, BoxStream, StreamExt};
use redis::{Value, cmd};
use uuid::Uuid;

use crate::queue::entry::{self, Fields};
use crate::queue::millis;
use crate::server::{Connection, Lane, Server, parse};

const PUSH: &str = include_str!("reply.lua");

/// How long unread replies outlive the latest of them.
const LIFE: Duration = Duration::from_secs(30);

/// An idle pop comes back this often, which shows that the connection is alive.
const BLOCK: Duration = Duration::from_secs(5);
const SILENCE: Duration = Duration::from_secs(15);

const REPLIES_PER_POP: usize = 64;

pub(super) async fn send(server: &Server, batch: &[Reply]) -> Result<(), BrokerError> {
    let push = |Reply { to, envelope }: &Reply| {
        let payload = entry::pack(entry::fields_of(envelope));
        cmd("EVAL").arg(PUSH).arg(1).arg(key(server, *to)).arg(payload).arg(millis(LIFE)).take()
    };
    let pushes: Vec<_> = batch.iter().map(push).collect();
    server.query_all::<()>(Lane::Control, pushes).await.map(drop)
}

pub(super) async fn open(
    server: &Arc<Server>,
    address: Uuid,
) -> Result<Box<dyn Inbox>, BrokerError> {
    let key = key(server, address);
    let primary = server.primary_for(&key).await?;
    let connection = server.dial(&primary).await.inspect_err(|_| server.forget_topology());
    let reader = Reader { server: Arc::clone(server), key, connection: connection? };
    let pops = stream::try_unfold(reader, |reader| async {
        reader.replies().await.map(|replies| Some((replies, reader)))
    });
    Ok(Box::new(RedisInbox(pops.fuse().boxed())))
}

fn key(server: &Server, address: Uuid) -> String {
    format!("{}:replies:{address}", server.prefix())
}

/// The stream keeps the pop that is under way, so a `receive` that is dropped loses nothing.
struct RedisInbox(BoxStream<'static, Result<Vec<Envelope>, BrokerError>>);

#[async_trait]
impl Inbox for RedisInbox {
    async fn receive(&mut self) -> Result<Vec<Envelope>, BrokerError> {
        let ended = || Err(BrokerError::unavailable("this inbox has failed; open it again"));
        self.0.next().await.unwrap_or_else(ended)
    }
}

struct Reader {
    server: Arc<Server>,
    key: String,
    connection: Connection,
}

impl Reader {
    async fn replies(&self) -> Result<Vec<Envelope>, BrokerError> {
        loop {
            let payloads = self.pop().await?;
            let replies = payloads.iter().filter_map(|payload| Fields::unpack(payload));
            let replies: Vec<_> = replies.map(|fields| fields.to_envelope()).collect();
            if !replies.is_empty() {
                return Ok(replies);
            }
        }
    }

    async fn pop(&self) -> Result<Vec<Vec<u8>>, BrokerError> {
        let address = &self.connection.address;
        if self.server.primary_for(&self.key).await? != *address {
            let moved = format_args!("Redis at {address} no longer serves {}", self.key);
            return Err(BrokerError::unavailable(moved));
        }
        let mut pop = cmd("BLMPOP");
        pop.arg(BLOCK.as_secs()).arg(1).arg(&self.key).arg("LEFT");
        pop.arg("COUNT").arg(REPLIES_PER_POP);
        let reply = tokio::time::timeout(SILENCE, self.connection.call(&pop)).await;
        if reply.is_err() || self.connection.is_stale() {
            self.server.forget_topology();
        }
        let silent =
            |_| BrokerError::unknown(format!("Redis at {address} was silent for {SILENCE:?}"));
        let popped: Option<(Value, _)> = parse(reply.map_err(silent)?)?;
        Ok(popped.map(|(_key, payloads)| payloads).unwrap_or_default())
    }
}
