//! Each message is sent in a transaction of the application's own, beside a row.

use std::ops::Range;

use busway::Bus;
use busway::sqlx::{Connection, PgConnection};
use futures_util::future::try_join_all;
use harness::{Result, async_trait, chunks, job};

use super::Variant;
use super::tx::{create_effects, write_effects};
use crate::task;

pub struct Outbox {
    /// On pgmq only a message with a key goes through the store's waiting list.
    pub relayed: bool,
}

#[async_trait]
impl Variant for Outbox {
    async fn prepare(&self, _bus: &Bus) -> Result<()> {
        create_effects().await
    }

    async fn send_all(&self, bus: &Bus, ids: Range<u64>) -> Result<()> {
        let share = (ids.end - ids.start).div_ceil(job().load.senders);
        let senders = chunks(ids, share).map(|ids| {
            let sender = tokio::spawn(send_each(bus.clone(), ids, self.relayed));
            async { sender.await? }
        });
        try_join_all(senders).await.map(drop)
    }
}

async fn send_each(bus: Bus, ids: Range<u64>, relayed: bool) -> Result<()> {
    let mut connection = PgConnection::connect(&job().url).await?;
    for id in ids {
        let mut tx = connection.begin().await?;
        write_effects(&mut tx, &[id as i64]).await?;
        let sending = bus.send(task(id)).to(&job().queue);
        let sending = if relayed { sending.schedule_key(id) } else { sending };
        sending.in_tx(&mut tx).await?;
        tx.commit().await?;
    }
    Ok(())
}
