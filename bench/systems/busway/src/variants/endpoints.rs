use std::ops::Range;

use busway::Bus;
use futures_util::future::try_join_all;
use harness::{Result, async_trait, chunks};

use super::Variant;
use crate::{queue, task};

pub struct Endpoints;

#[async_trait]
impl Variant for Endpoints {
    fn queues(&self) -> u64 {
        50
    }

    async fn send_all(&self, bus: &Bus, ids: Range<u64>) -> Result<()> {
        let share = (ids.end - ids.start).div_ceil(self.queues());
        let send = |(ids, index): (Range<u64>, u64)| {
            bus.send_all(ids.map(task)).to(queue(index)).into_future()
        };
        try_join_all(chunks(ids, share).zip(0..).map(send)).await?;
        Ok(())
    }
}
