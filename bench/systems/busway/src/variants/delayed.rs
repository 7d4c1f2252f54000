use std::ops::Range;

use busway::Bus;
use harness::{Result, async_trait, job};

use super::Variant;
use crate::task;

pub struct Delayed;

#[async_trait]
impl Variant for Delayed {
    async fn send_all(&self, bus: &Bus, ids: Range<u64>) -> Result<()> {
        Ok(bus.send_all(ids.map(task)).to(&job().queue).after(job().load.delay).await?)
    }
}
