//! A transaction around the handler, which writes a row for each message.

use busway::prelude::*;
use busway::sqlx::{self, Connection, PgConnection};
use harness::{Result, async_trait, job};

use super::Variant;
use crate::{Task, endpoint};

pub struct InTransaction {
    pub batched: bool,
}

#[async_trait]
impl Variant for InTransaction {
    fn endpoint(&self, index: u64) -> Endpoint {
        if self.batched { endpoint(index).handle(many) } else { endpoint(index).handle(one) }
    }

    async fn prepare(&self, _bus: &Bus) -> Result<()> {
        create_effects().await
    }
}

async fn one(task: Task, mut tx: Tx) -> sqlx::Result<()> {
    harness::handle(task.0.id).await;
    write_effects(&mut tx, &[task.0.id as i64]).await
}

async fn many(tasks: Batch<Task>, mut tx: Tx) -> sqlx::Result<()> {
    let ids: Vec<_> = tasks.iter().map(|task| task.0.id as i64).collect();
    for task in tasks {
        harness::handle(task.0.id).await;
    }
    write_effects(&mut tx, &ids).await
}

pub async fn create_effects() -> Result<()> {
    let create = sqlx::raw_sql("CREATE TABLE effects (id bigint PRIMARY KEY)");
    create.execute(&mut PgConnection::connect(&job().url).await?).await?;
    Ok(())
}

/// The statement that the raw client runs.
pub async fn write_effects(connection: &mut PgConnection, ids: &[i64]) -> sqlx::Result<()> {
    let insert = sqlx::query("INSERT INTO effects SELECT unnest($1::bigint[])");
    insert.bind(ids).execute(connection).await.map(drop)
}
