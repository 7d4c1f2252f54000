//! A look at the messages that wait in a queue.

use std::time::{Duration, UNIX_EPOCH};

use busway_core::transport::{BrokerError, Scheduled};

use super::{Queue, entry, script};
use crate::server::Lane;

const PAGE: &str = script!("no-writes", "info.lua", "weigh.lua", "page.lua", "ready_page.lua");
/// The server does nothing else while it reads them.
const MOST_BYTES: usize = 32 << 20;

impl Queue {
    pub(crate) async fn ready(&self, max: usize) -> Result<Vec<Scheduled>, BrokerError> {
        let read = self.eval(PAGE).arg((max, MOST_BYTES)).take();
        let page = entry::entries(self.server.query(Lane::Fetch, read).await?)?;
        let shown = page.map(|(id, fields)| {
            let stored = UNIX_EPOCH + Duration::from_millis((id.0 >> 64) as u64);
            Scheduled::ready(stored, fields.to_message(id).0)
        });
        Ok(shown.collect())
    }
}
