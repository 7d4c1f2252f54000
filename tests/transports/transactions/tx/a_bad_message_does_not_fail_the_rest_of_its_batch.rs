use crate::transactions::prelude::*;

const REFUSED_BY_THE_HANDLER: i32 = 100;
const REFUSED_BY_THE_TABLE: i32 = -1;

async fn write_all(jobs: Batch<Job>, mut tx: Tx) -> Result<Vec<Result<(), BoxError>>, BoxError> {
    let mut results = Vec::new();
    for (job, ctx) in jobs.with_contexts() {
        write(&mut tx, job.0).await?;
        ctx.publish(News(job.0)).await?;
        results.push(if job.0 == REFUSED_BY_THE_HANDLER { Err("too big".into()) } else { Ok(()) });
    }
    Ok(results)
}

pub(crate) async fn run(rig: Rig) -> Verdict {
    let (bus, _worker) = rig.start(rig.inbox().handle(write_all.batch(4, millis(300)))).await?;

    bus.send_all([0, 1, REFUSED_BY_THE_HANDLER, 2].map(Job)).await?;
    rig.ends.at_least(4).await?;
    bus.send_all([3, 4, REFUSED_BY_THE_TABLE, 5].map(Job)).await?;
    let ends = rig.ends.at_least(8).await?;

    assert!(ends.iter().any(|end| end.is_dead_of("too big")), "{ends:?}");
    assert!(ends.iter().any(|end| end.is_dead_of("effects_number_check")), "{ends:?}");
    assert_eq!(rig.told(6).await?, numbers(0..6));
    assert_eq!(rig.effects().await?, numbers(0..6));
    Ok(())
}
