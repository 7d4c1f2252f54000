use std::time::Duration;

use busway::prelude::*;
use harness::{Result, async_trait, job};
use tokio::time::sleep;

use super::Variant;
use crate::{Task, endpoint, handle, task};

const FLOOD: u64 = 100_000;
const FLOODS_ID: u64 = u64::MAX;
const HANDLERS_TIME: Duration = Duration::from_millis(100);

/// The timed messages are one tenant's, and arrive behind another's flood.
pub struct QuietTenant;

#[async_trait]
impl Variant for QuietTenant {
    async fn start(&self, bus: &Bus) -> Result<()> {
        let queue = &job().queue;
        let deliver = async |task: Task, bus: State<Bus>| {
            let id = task.0.id;
            if id == FLOODS_ID {
                sleep(HANDLERS_TIME).await;
                return Ok(());
            }
            handle(task).await;
            if id == job().messages - 1 {
                // A run ends when nothing is left.
                bus.admin().purge_key(&job().queue, "flood").await?;
            }
            Ok::<_, BoxError>(())
        };
        let tenant = |task: &Task| if task.0.id == FLOODS_ID { "flood" } else { "quiet" };
        let endpoint = endpoint(0).state(bus.clone()).handle(deliver.fair_by(tenant));
        std::mem::forget(bus.start(endpoint).await?);
        bus.send_all((0..FLOOD).map(|_| task(FLOODS_ID))).to(queue).await?;

        let mut stored = 0;
        for _ in 0..120 {
            sleep(Duration::from_secs(1)).await;
            let now = bus.admin().keys(queue, 1).await?.first().map_or(0, |key| key.waiting);
            if now < stored {
                return Ok(());
            }
            stored = now;
        }
        anyhow::bail!("the flood was not stored within two minutes")
    }
}
