use std::time::Duration;

use busway::Bus;
use harness::{Result, async_trait, chunks, job};

use super::Variant;
use crate::task;

const WAITING: u64 = 1_000_000;
const TOMORROW: Duration = Duration::from_secs(24 * 60 * 60);

pub struct MillionDelayed;

#[async_trait]
impl Variant for MillionDelayed {
    // Their ids are beyond the tally's, so one that came early would fail the run.
    async fn prepare(&self, bus: &Bus) -> Result<()> {
        let first = job().messages + WAITING;
        for ids in chunks(first..first + WAITING, 20_000) {
            bus.send_all(ids.map(task)).to(&job().queue).after(TOMORROW).await?;
        }
        Ok(())
    }
}
