use busway::JobState;

use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let worker =
        rig.start(inbox().retry(Ladder::new([millis(50)])).handle(probe.fails::<Job>())).await?;
    let job = bus.send(Job(1)).tracked().await?;
    let failure = patiently("its failure", job.result::<()>()).await?;
    assert!(matches!(failure, Err(busway::Error::JobFailed { .. })), "{failure:?}");
    assert_eq!(job.status().await?.map(|it| it.attempt), Some(2));
    dead_letters(&bus, INBOX, 1).await?;
    worker.shutdown().await?;

    bus.admin().dead_letters(INBOX).replay().await?;
    assert_eq!(job.status().await?.map(|it| it.state), Some(JobState::Waiting));

    let worker = rig.start(inbox().handle(probe.succeeds::<Job>())).await?;
    patiently("its result", job.result::<()>()).await??;
    rig.finish(worker, 0).await?;
    Ok(())
}
