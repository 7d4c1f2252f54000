use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.packing_bus().await?, rig.probe());
    bus.send_all((0..5).map(Job)).await?;
    rig.crash_holding_one(INBOX).await?;
    rig.crash_holding_one(INBOX).await?;

    let worker = rig.start(inbox().handle(probe.waits_at_the_gate::<Job>())).await?;

    assert_eq!(one(probe.exactly(1).await?).ctx.headers().get(header::SUSPECT), Some("true"));
    probe.open_the_gate();
    assert_eq!(handled(&probe.exactly(5).await?), [0, 1, 2, 3, 4]);
    Ok(rig.finish(worker, 0).await?)
}
