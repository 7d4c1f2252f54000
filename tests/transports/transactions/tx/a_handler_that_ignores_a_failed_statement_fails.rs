use crate::transactions::prelude::*;

async fn ignore(job: Job, ctx: Context, mut tx: Tx) -> Result<(), BoxError> {
    write(&mut tx, job.0).await?;
    let _ = write(&mut tx, -1).await;
    // With nothing to send, only the commit can tell.
    if job.0 == 2 {
        ctx.publish(News(job.0)).await?;
    }
    Ok(())
}

pub(crate) async fn run(rig: Rig) -> Verdict {
    let (bus, _worker) = rig.start(rig.inbox().handle(ignore)).await?;

    for job in [1, 2] {
        let end = rig.ask(&bus, Job(job)).await?;
        assert!(matches!(end, End::Dead(_)), "{end:?}");
    }

    rig.told(0).await?;
    assert_eq!(
        (rig.count("effects").await?, rig.count("busway.marks WHERE owner IS NULL").await?),
        (0, 0)
    );
    Ok(())
}
