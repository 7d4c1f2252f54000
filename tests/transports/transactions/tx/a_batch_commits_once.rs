use crate::transactions::prelude::*;

async fn write_all(jobs: Batch<Job>, mut tx: Tx) -> Result<(), BoxError> {
    for (job, ctx) in jobs.with_contexts() {
        write(&mut tx, job.0).await?;
        ctx.publish(News(job.0)).await?;
    }
    Ok(())
}

pub(crate) async fn run(rig: Rig) -> Verdict {
    let (bus, _worker) = rig.start(rig.inbox().handle(write_all.batch(8, AN_HOUR))).await?;
    let send = |job| bus.send(Job(job)).header(header::ID, format!("job-{job}")).into_future();

    try_join_all((0..8).map(send)).await?;
    rig.ends.at_least(8).await?;
    try_join_all((4..12).map(send)).await?;

    assert_eq!(rig.told(12).await?, numbers(0..12));
    assert_eq!(rig.effects().await?, numbers(0..12));
    let commits = "SELECT count(*) FROM effects GROUP BY xid ORDER BY min(number)";
    assert_eq!(rig.run(commits).await?, [8, 4]);
    Ok(())
}
