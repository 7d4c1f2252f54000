use std::ops::Range;

use anyhow::ensure;
use busway::prelude::*;
use futures_util::future::try_join_all;
use harness::{Payload, Result, async_trait, chunks, job, payload};

use super::Variant;
use crate::endpoint;

#[derive(Serialize, Deserialize, Command)]
#[message(reply = u64)]
#[serde(transparent)]
struct Question(Payload);

pub struct Requests;

#[async_trait]
impl Variant for Requests {
    fn endpoint(&self, index: u64) -> Endpoint {
        endpoint(index).handle(async |Question(payload): Question| {
            harness::handle(payload.id).await;
            payload.id
        })
    }

    async fn send_all(&self, bus: &Bus, ids: Range<u64>) -> Result<()> {
        let share = (ids.end - ids.start).div_ceil(job().load.senders);
        let callers = chunks(ids, share).map(|ids| {
            let caller = tokio::spawn(ask_each(bus.clone(), ids));
            async { caller.await? }
        });
        try_join_all(callers).await.map(drop)
    }
}

async fn ask_each(bus: Bus, ids: Range<u64>) -> Result<()> {
    for id in ids {
        let reply = bus.request(Question(payload(id))).to(&job().queue).await?;
        ensure!(reply == id, "request {id} got the reply to {reply}");
    }
    Ok(())
}
