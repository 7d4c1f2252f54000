use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let limited = probe.succeeds::<Job>().rate_by(|_| "all", Rate::per_hour(2));
    let before = rig.start(inbox().handle(limited)).await?;
    bus.send_all((0..10).map(Job)).await?;
    probe.exactly(2).await?;
    before.shutdown().await?;

    let after = rig.start(inbox().handle(probe.succeeds::<Job>())).await?;

    let calls = probe.exactly(10).await?;
    assert_eq!((handled(&calls), attempts(&calls)), (Vec::from_iter(0..10), vec![1; 10]));
    rig.finish(after, 0).await?;
    Ok(())
}
