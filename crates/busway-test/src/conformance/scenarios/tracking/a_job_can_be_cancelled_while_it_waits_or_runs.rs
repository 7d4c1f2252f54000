use busway::JobState;

use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, other, probe) = (rig.bus().await?, rig.bus().await?, rig.probe());
    let waiting = bus.send(Chore(1)).tracked().await?;
    assert!(other.job::<Chore>(waiting.id()).cancel().await?);
    let running = bus.send(Job(2)).tracked().await?;

    let until_cancelled = async |Job(number), ctx: Context| {
        ctx.send(Chore(number)).await?;
        ctx.cancelled().await;
        Ok::<_, BoxError>(())
    };
    let worker =
        rig.start(inbox().handle(until_cancelled).handle(probe.succeeds::<Chore>())).await?;
    let state = async || running.status().await.map(|it| it.map(|it| it.state));
    eventually("its start", state, |state| *state == Some(JobState::Running)).await?;
    assert!(other.job::<Job>(running.id()).cancel().await?);

    eventually("its end", state, |state| *state == Some(JobState::Cancelled)).await?;
    assert_eq!(waiting.status().await?.map(|it| it.state), Some(JobState::Cancelled));
    probe.exactly(0).await?;
    rig.finish(worker, 0).await?;
    Ok(())
}
