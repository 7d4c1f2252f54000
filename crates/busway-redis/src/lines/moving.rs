//! Moving lines to another bus's list.

use busway_core::transport::BrokerError;

use super::{JOIN_WHEN_FULL, Lines};
use crate::queue::script;
use crate::server::Lane;

const FRONTS: &str = script!("no-writes", "../queue/hold.lua", "line.lua", "fronts.lua");
const DROP_FRONTS: &str = script!("allow-oom", "../queue/hold.lua", "line.lua", "drop_fronts.lua");

/// A line's key, the id of its first entry, and the payloads at its front.
type Front = (Vec<u8>, String, Vec<Vec<u8>>);

impl Lines {
    /// Moves up to `max` messages from the fronts of these lines to the ends of those of `target`,
    /// and says how many.
    pub(crate) async fn move_to(&self, target: &Self, max: usize) -> Result<usize, BrokerError> {
        // Opening repairs any line whose first message was lost with the stream.
        self.open().await?;
        let server = &self.0.server;
        let fronts: Vec<Front> =
            server.query(Lane::Fetch, self.0.eval(FRONTS).arg(max).take()).await?;
        if fronts.is_empty() {
            return Ok(0);
        }
        let (mut join, mut remove) = (target.0.eval(JOIN_WHEN_FULL), self.0.eval(DROP_FRONTS));
        for (key, id, payloads) in &fronts {
            for payload in payloads {
                join.arg(key).arg(payload);
            }
            remove.arg((key, id, payloads.len()));
        }
        target.healing(|| server.query::<()>(Lane::Send, join.clone())).await?;
        server.query::<()>(Lane::Send, remove).await?;
        Ok(fronts.iter().map(|(_, _, payloads)| payloads.len()).sum())
    }
}
