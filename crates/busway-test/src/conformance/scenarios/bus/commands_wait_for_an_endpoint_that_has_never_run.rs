use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    bus.send(Job(0)).after(millis(20)).await?;
    bus.send_all((1..50).map(Job)).await?;
    drop(bus);
    sleep(millis(100)).await;

    let worker = rig.start(inbox().handle(probe.succeeds::<Job>())).await?;

    assert_eq!(handled(&probe.at_least(50).await?), Vec::from_iter(0..50));
    Ok(rig.finish(worker, 0).await?)
}
