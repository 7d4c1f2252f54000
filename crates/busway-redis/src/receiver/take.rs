//! Taking new entries, up to a number of bytes.
//!
//! XREADGROUP limits only their count. A script can weigh them one by one, but that costs the server
//! several times as much. So the script first asks how much memory the front of the stream takes.
//! If the entries there are of the size that this receiver is used to, it allows a plain read of as
//! many as fit. Otherwise, or if they are too few for a second round trip, it weighs them.

use std::sync::atomic::Ordering;
use std::time::Duration;

use busway_core::transport::BrokerError;
use redis::Value;

use super::RedisReceiver;
use super::batch::{Batch, delivery};
use crate::queue::{entry, script};
use crate::server::Lane;

const TAKE: &str = script!(
    "allow-oom",
    "../queue/append.lua",
    "../queue/info.lua",
    "../queue/weigh.lua",
    "promote.lua",
    "take.lua"
);

/// The size that a receiver expects of entries until it has seen some.
pub(super) const FIRST_GUESS: usize = 256;

impl RedisReceiver {
    /// Moves due messages into the stream, and adds some new entries to the batch if it has room.
    /// Says whether there may be more.
    pub(super) async fn take_new(&self, batch: &mut Batch) -> Result<bool, BrokerError> {
        let (server, usual) = (&self.queue.server, self.usual_size.load(Ordering::Relaxed));
        let (room, bytes_left) = (batch.room().min(i32::MAX as usize), batch.bytes_left());
        let lane = if room == 0 { Lane::Control } else { Lane::Fetch };
        let take = self.queue.eval(TAKE).arg((self.consumer(0), room, bytes_left, usual)).take();
        let question = self.next_due.ask();
        let (next_due, handed_back, entries, allowed, has_more): (_, bool, Value, usize, bool) =
            server.query(lane, take).await?;
        question.answer(next_due);
        if handed_back {
            self.next_expiry.ring_within(Duration::ZERO);
        }

        let before = batch.size();
        for (id, fields) in entry::entries(entries)? {
            batch.push(delivery(id, fields.to_message(id), 0));
        }
        if allowed > 0 {
            let read = self.read(0, allowed).arg("STREAMS").arg(&self.queue.stream).arg(">").take();
            let [read] = server.run_each(Lane::Fetch, [read]).await;
            batch.deliveries.reserve(allowed);
            batch.add_read(read, 0)?;
        }
        let (count, bytes) = batch.size();
        if let Some(mean) = (bytes - before.1).checked_div(count - before.0) {
            // The estimate falls slowly, so that mixed sizes do not look like a change each time.
            self.usual_size.store(mean.max(mean.midpoint(usual)).max(1), Ordering::Relaxed);
        }
        Ok(has_more || self.next_due.is_due())
    }
}
