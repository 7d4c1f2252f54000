use crate::conformance::prelude::*;

const YEAR: Duration = secs(365 * 24 * 60 * 60);

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let ticking = |interval| {
        inbox().recurring("tick", Schedule::every(interval), Job(0)).handle(probe.succeeds::<Job>())
    };
    bus.start(ticking(YEAR * 10)).await?.shutdown().await?;

    // The edited schedule's latest tick is later than the recorded one, and stays so at a restart.
    for _ in 0..2 {
        let worker = bus.start(ticking(YEAR + secs(1))).await?;
        probe.exactly(0).await?;
        worker.shutdown().await?;
    }

    let edited = rig.now();
    let _worker = bus.start(ticking(millis(250))).await?;
    let first = probe.at_least(1).await?[0].time(header::TIME)?;
    assert_not_early(first + millis(1), edited);
    Ok(())
}
