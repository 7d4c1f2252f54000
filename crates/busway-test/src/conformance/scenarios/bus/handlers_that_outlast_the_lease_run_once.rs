use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, quick, long) = (rig.bus().await?, rig.probe(), rig.probe());
    let start = || {
        let leased = inbox().lease(secs(2)).concurrency(2).poll(millis(100));
        rig.start(leased.handle(quick.succeeds::<Job>()).handle(long.waits_at_the_gate::<Chore>()))
    };
    // The quick messages grow the first worker's buffer, which the long ones then fill.
    bus.send_all((0..50).map(Job)).await?;
    bus.send_all((0..12).map(Chore)).await?;
    let first = start().await?;
    long.at_least(2).await?;
    let second = start().await?;

    sleep(secs(5)).await;
    long.open_the_gate();

    try_join!(quick.at_least(50), long.at_least(12))?;
    first.shutdown().await?;
    rig.finish(second, 0).await?;
    assert_eq!(handled(&long.all()), Vec::from_iter(0..12));
    Ok(())
}
