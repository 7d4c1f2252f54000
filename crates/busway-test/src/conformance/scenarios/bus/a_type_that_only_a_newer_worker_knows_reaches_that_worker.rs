use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let old = || inbox().retry(Ladder::new([millis(50); 1000])).handle(probe.succeeds::<Job>());
    let (old_worker, spy) = rig.start_spied(old()).await?;
    bus.send(Chore(1)).await?;
    spy.until(|seen| seen.contains(&Seen::KeptForLater)).await?;

    let new_worker = rig.start(old().handle(probe.succeeds::<Chore>())).await?;

    assert_eq!(handled(&probe.at_least(1).await?), [1]);
    old_worker.shutdown().await?;
    Ok(rig.finish(new_worker, 0).await?)
}
