use std::ops::Range;

use busway::prelude::*;
use harness::{Payload, Result, async_trait, payload};

use super::Variant;
use crate::endpoint;

const SUBSCRIBERS: u64 = 10;

#[derive(Serialize, Deserialize, Event)]
#[serde(transparent)]
struct Happened(Payload);

pub struct FanOut;

#[async_trait]
impl Variant for FanOut {
    fn queues(&self) -> u64 {
        SUBSCRIBERS
    }

    fn endpoint(&self, index: u64) -> Endpoint {
        endpoint(index)
            .handle(move |event: Happened| harness::handle(event.0.id * SUBSCRIBERS + index))
    }

    async fn send_all(&self, bus: &Bus, ids: Range<u64>) -> Result<()> {
        Ok(bus.publish_all(ids.map(|id| Happened(payload(id)))).await?)
    }

    fn handlers_per_message(&self) -> u64 {
        SUBSCRIBERS
    }
}
