use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let flaky = || inbox().retry(Ladder::new([millis(400)])).handle(probe.fails_once::<Job>());
    let first = bus.start(flaky()).await?;
    bus.send(Job(1)).await?;
    probe.at_least(1).await?;

    first.shutdown().await?;
    let second = rig.start(flaky()).await?;

    let calls = probe.at_least(2).await?;
    assert_eq!(attempts(&calls), [1, 2]);
    assert_not_early(calls[1].at, calls[0].at + millis(400));
    Ok(rig.finish(second, 0).await?)
}
