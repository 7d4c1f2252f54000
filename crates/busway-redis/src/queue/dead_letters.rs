use busway_core::async_trait;
use busway_core::envelope::header::CLEARED_BY_REPLAY;
use busway_core::transport::{
    BrokerError, DeadLetterCursor, Delivery, FETCH_BYTES, Receipt, Remedy,
};
use redis::cmd;

use super::entry::{self, EntryId};
use super::{Calls, Queue, script};
use crate::server::Lane;

const PAGE: &str = script!("no-writes", "weigh.lua", "page.lua", "dead_page.lua");
const REPLAY: &str = script!("allow-oom", "append.lua", "replay.lua");

pub(crate) struct DeadLetters {
    queue: Queue,
    /// The latest letter that was read.
    after: EntryId,
    /// The newest letter when the cursor was opened.
    last: EntryId,
}

impl DeadLetters {
    pub(crate) async fn open(queue: Queue) -> Result<Box<dyn DeadLetterCursor>, BrokerError> {
        let newest = cmd("XREVRANGE").arg(&queue.dead).arg(&["+", "-", "COUNT", "1"]).take();
        let newest = entry::entries(queue.server.query(Lane::Fetch, newest).await?)?.next();
        let last = newest.map_or(EntryId(0), |(id, _)| id);
        Ok(Box::new(Self { queue, after: EntryId(0), last }))
    }
}

#[async_trait]
impl DeadLetterCursor for DeadLetters {
    async fn next(&mut self, max: usize) -> Result<Vec<Delivery>, BrokerError> {
        if self.after >= self.last || max == 0 {
            return Ok(Vec::new());
        }
        let read = self.queue.eval(PAGE).arg((self.after, self.last, max, FETCH_BYTES)).take();
        let page = entry::entries(self.queue.server.query(Lane::Fetch, read).await?)?;
        let letters = page.map(|(id, fields)| {
            self.after = id;
            let receipt = Receipt::new(id.0, 0);
            Delivery::new(fields.to_message(id).0, receipt, 0)
        });
        Ok(letters.collect())
    }

    async fn settle(&mut self, receipts: &[Receipt], remedy: Remedy) -> Result<(), BrokerError> {
        let (queue, ids) = (&self.queue, ids(receipts));
        if remedy == Remedy::Remove {
            return queue.delete(&queue.dead, &ids).await;
        }
        let is_cleared = |name: &[u8]| CLEARED_BY_REPLAY.iter().any(|it| it.as_bytes() == name);
        let mut calls = Calls::new(REPLAY);
        for (id, fields) in ids.iter().zip(queue.stored_fields(&queue.dead, &ids).await?) {
            let Some(fields) = fields else { continue };
            let payload = entry::pack(fields.iter().filter(|(name, _)| !is_cleared(name)));
            calls.with_room(queue, payload.len()).arg(id).arg(payload);
        }
        queue.server.query_all::<()>(Lane::Control, calls.finish()).await.map(drop)
    }
}

fn ids(receipts: &[Receipt]) -> Vec<EntryId> {
    receipts.iter().map(|receipt| EntryId(receipt.entry)).collect()
}
