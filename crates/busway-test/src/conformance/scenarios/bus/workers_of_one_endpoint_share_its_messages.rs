use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let probe = rig.probe();
    let start = || rig.start(inbox().concurrency(2).handle(probe.waits_at_the_gate::<Job>()));
    let (first, second) = try_join!(start(), start())?;

    rig.bus().await?.send_all((0..200).map(Job)).await?;

    // Four at once takes both workers.
    probe.exactly(4).await?;
    probe.open_the_gate();
    probe.at_least(200).await?;
    first.shutdown().await?;
    rig.finish(second, 0).await?;
    assert_eq!(handled(&probe.all()), Vec::from_iter(0..200));
    Ok(())
}
