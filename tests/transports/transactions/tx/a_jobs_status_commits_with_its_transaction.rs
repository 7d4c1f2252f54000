use busway::JobState;

use crate::transactions::prelude::*;

async fn work(job: Job, ctx: Context, mut tx: Tx) -> Result<(), BoxError> {
    write(&mut tx, job.0).await?;
    match job.0 {
        // The commit is then refused, although the handler succeeds.
        2 => _ = busway::sqlx::raw_sql("SELECT 1 / 0").execute(&mut *tx).await,
        3 => ctx.cancelled().await,
        _ => {}
    }
    Ok(())
}

pub(crate) async fn run(rig: Rig) -> Verdict {
    let (bus, _worker) = rig.start(rig.inbox().handle(work)).await?;
    let mut tx = rig.begin().await?;
    let rolled_back = bus.send(Job(9)).tracked().in_tx(&mut tx).await?;
    tx.rollback().await?;
    let (mut tx, mut jobs) = (rig.begin().await?, Vec::new());
    for number in 1..=3 {
        jobs.push(bus.send(Job(number)).tracked().in_tx(&mut tx).await?);
    }
    bus.send_all([Job(4), Job(5)]).then(Note(6)).in_tx(&mut tx).await?;
    tx.commit().await?;

    let reaches = async |job: &busway::Job, state| {
        let status = async || job.status().await;
        eventually("its state", status, |it| it.as_ref().is_some_and(|it| it.state == state)).await
    };
    reaches(&jobs[2], JobState::Running).await?;
    jobs[2].cancel().await?;
    for (job, state) in jobs.iter().zip([JobState::Done, JobState::Failed, JobState::Cancelled]) {
        reaches(job, state).await?;
    }
    assert_eq!(rig.told(1).await?, [6]);
    assert_eq!(rig.effects().await?, [1, 4, 5]);
    assert_eq!(rolled_back.status().await?, None);
    Ok(())
}
