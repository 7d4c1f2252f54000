//! An inbox is a list that expires, which its bus pops on a connection of its own.
//!
//! A channel would lose the replies that come during a reconnection, and Redis drops a subscriber
//! that falls a few large replies behind.

use std::sync::Arc;
use std::time::Duration;

use busway_core::envelope::Envelope;
use busway_core::transport::{self, Accepted, BrokerError, Outgoing, Receiver};
use futures_util::stream;
use redis::{Value, cmd};

use crate::queue::entry::{self, Fields};
use crate::queue::millis;
use crate::server::{Connection, Lane, Server, parse};

const PUSH: &str = include_str!("reply.lua");

/// How long an inbox with unread replies is kept after the latest one.
const LIFE: Duration = Duration::from_secs(30);

/// An idle pop comes back this often, which shows that the connection is alive.
const BLOCK: Duration = Duration::from_secs(5);
const SILENCE: Duration = Duration::from_secs(15);

const REPLIES_PER_POP: usize = 64;

pub(super) async fn send(
    server: &Server,
    batch: &[Outgoing],
) -> Vec<Result<Accepted, BrokerError>> {
    let push = |Outgoing { destination, envelope, .. }: &Outgoing| {
        let key = key(server, destination.queue().unwrap_or_default());
        let payload = entry::pack(entry::fields_of(envelope));
        cmd("EVAL").arg(PUSH).arg(1).arg(key).arg(payload).arg(millis(LIFE)).take()
    };
    let replies = server.run(Lane::Control, batch.iter().map(push).collect()).await;
    replies.into_iter().map(|reply| reply.map(|_| Accepted::Stored)).collect()
}

pub(super) async fn open(
    server: &Arc<Server>,
    address: &str,
) -> Result<Box<dyn Receiver>, BrokerError> {
    let key = key(server, address);
    let primary = server.primary_for(&key).await?;
    let connection = server.dial(&primary).await.inspect_err(|_| server.forget_topology());
    let reader = Reader { server: Arc::clone(server), key, connection: connection? };
    let pops = stream::try_unfold(reader, |reader| async {
        reader.replies().await.map(|replies| Some((replies, reader)))
    });
    Ok(transport::inbox(pops))
}

fn key(server: &Server, address: &str) -> String {
    format!("{}:replies:{address}", server.prefix())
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
