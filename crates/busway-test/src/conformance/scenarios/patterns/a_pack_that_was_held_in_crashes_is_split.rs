use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.packing_bus().await?, rig.probe());
    bus.send_all((0..5).map(Job)).await?;
    rig.crash_holding_one(INBOX).await?;
    rig.crash_holding_one(INBOX).await?;

    let worker = rig.start(inbox().concurrency(4).handle(probe.waits_at_the_gate::<Job>())).await?;

    let calls = probe.exactly(2).await?;
    assert!(calls.iter().all(|call| call.ctx.headers().get(header::CRASHES) == Some("2")));
    probe.open_the_gate();
    assert_eq!(handled(&probe.exactly(5).await?), [0, 1, 2, 3, 4]);
    Ok(rig.finish(worker, 0).await?)
}
