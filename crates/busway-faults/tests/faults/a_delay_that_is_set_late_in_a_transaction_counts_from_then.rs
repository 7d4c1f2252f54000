use sqlx::{Connection, PgConnection};

use crate::support::*;

on_each_broker!(pgmq: Pgmq);

async fn scenario(stage: &Stage) -> Result<()> {
    const DELAY: Duration = millis(700);
    let (bus, worker) = (stage.bus().await?, stage.start(&stage.settings()).await?);
    let mut connection = PgConnection::connect(&stage.sandbox.url()).await?;

    // To PostgreSQL, `now()` stays at the start of the transaction.
    let mut tx = connection.begin().await?;
    tokio::time::sleep(DELAY).await;
    bus.send(Job::due_in(DELAY, 1)).after(DELAY).in_tx(&mut tx).await?;
    bus.send(Job::due_in(DELAY, 2)).after(DELAY).schedule_key("key").in_tx(&mut tx).await?;
    tx.commit().await?;

    until("both have run", || worker.journal.has_done([1, 2])).await?;
    assert_eq!(worker.journal.early(), []);
    Ok(())
}
