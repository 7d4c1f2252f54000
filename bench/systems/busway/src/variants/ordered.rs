use std::ops::Range;

use busway::{Bus, Endpoint};
use futures_util::future::try_join_all;
use harness::{Result, async_trait, job};

use super::Variant;
use crate::{endpoint, handle, task};

pub struct Ordered {
    pub keys: u64,
}

#[async_trait]
impl Variant for Ordered {
    fn endpoint(&self, index: u64) -> Endpoint {
        endpoint(index).ordered().handle(handle)
    }

    async fn send_all(&self, bus: &Bus, ids: Range<u64>) -> Result<()> {
        let send = |id| bus.send(task(id)).to(&job().queue).partition_key(id % self.keys);
        Ok(try_join_all(ids.map(|id| send(id).into_future())).await.map(drop)?)
    }
}
