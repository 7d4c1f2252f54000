use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.packing_bus().await?, rig.probe());
    bus.send_all((0..10).map(Job)).await?;
    let stops_at_four = probe.handler::<Job, _>(async |call| {
        if call.number == 4 {
            call.ctx.shutdown_token().cancelled().await;
        }
        Ok(())
    });
    let first = rig.start(inbox().concurrency(1).handle(stops_at_four)).await?;
    probe.at_least(5).await?;

    first.shutdown().await?;
    let second = rig.start(inbox().handle(probe.succeeds::<Job>())).await?;

    let calls = probe.exactly(10).await?;
    assert_eq!((handled(&calls), attempts(&calls)), (Vec::from_iter(0..10), vec![1; 10]));
    Ok(rig.finish(second, 0).await?)
}
