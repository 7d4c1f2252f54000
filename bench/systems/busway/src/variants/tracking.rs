use std::ops::Range;
use std::time::Duration;

use busway::{Bus, Connect};
use harness::{Result, async_trait, job};

use super::Variant;
use crate::task;

pub struct Tracked;

#[async_trait]
impl Variant for Tracked {
    async fn send_each(&self, bus: &Bus, ids: Range<u64>) -> Result<()> {
        for id in ids {
            bus.send(task(id)).to(&job().queue).tracked().await?;
        }
        Ok(())
    }
}

pub struct History;

impl Variant for History {
    fn connect(&self, connect: Connect) -> Connect {
        connect.history(Duration::from_hours(1))
    }
}
