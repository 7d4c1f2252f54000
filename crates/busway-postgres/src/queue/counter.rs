use std::collections::HashMap;
use std::sync::Arc;

use busway_core::transport::{BrokerError, Depth};
use parking_lot::Mutex;

use super::trail::Trail;
use super::{Kind, QueueTable};
use crate::database::{Lane, Timestamp};

/// Counts the messages of tables. It remembers where each count found the oldest, so that the next
/// one need not step over the rows that were deleted before it.
#[derive(Debug, Default)]
pub struct Counter(Mutex<HashMap<Kind, Arc<Trail<Timestamp>>>>);

/// The first columns that `depth.sql` gives.
type Counts = (i64, i64, i64, i64, Option<Timestamp>, Timestamp);

impl Counter {
    /// Counts a table's messages.
    pub async fn depth(&self, table: &QueueTable) -> Result<Depth, BrokerError> {
        let trail = Arc::clone(self.0.lock().entry(table.kind.clone()).or_default());
        let sql = table.statement(include_str!("depth.sql"));
        let (ready, in_flight, delayed, dead, oldest, now): Counts =
            trail.look(table, (Lane::Admin, "count"), &sql).await?;
        let (depth, oldest) =
            (Depth::new(ready as u64, dead as u64), oldest.map(|due| now.since(due)));
        Ok(depth.with_details(in_flight as u64, delayed as u64, oldest))
    }
}
