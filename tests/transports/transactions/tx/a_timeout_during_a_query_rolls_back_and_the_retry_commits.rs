use crate::transactions::prelude::*;

async fn slow_at_first(job: Job, ctx: Context, mut tx: Tx) -> Result<(), BoxError> {
    write(&mut tx, job.0).await?;
    if ctx.attempt() == 1 {
        sqlx::query("SELECT pg_sleep(1.5)").execute(&mut *tx).await?;
    }
    Ok(ctx.publish(News(job.0)).await?)
}

pub(crate) async fn run(rig: Rig) -> Verdict {
    let bus = rig.bus_on_pool(&rig.pool(1)?).await?;
    let inbox = rig.inbox().timeout(secs(1)).retry(Ladder::new([millis(10); 5]));
    let _worker = bus.start(inbox.handle(slow_at_first)).await?;

    assert!(matches!(rig.ask(&bus, Job(1)).await?, End::Retried(_)));

    assert_eq!(rig.told(1).await?, [1]);
    assert_eq!(rig.effects().await?, [1]);
    Ok(())
}
