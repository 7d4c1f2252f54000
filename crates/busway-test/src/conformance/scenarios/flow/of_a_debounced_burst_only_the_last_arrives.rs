use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let worker = rig.start(inbox().handle(probe.succeeds::<Job>())).await?;
    bus.send(Job(0)).debounce("other", AN_HOUR, AN_HOUR).await?;
    for number in 1..4 {
        bus.send(Job(number)).debounce("page", AN_HOUR, AN_HOUR).await?;
    }
    assert_eq!(bus.admin().scheduled(10).await?.len(), 2);

    bus.send(Job(4)).debounce("page", millis(50), AN_HOUR).await?;

    assert_eq!(handled(&probe.exactly(1).await?), [4]);
    assert!(one(bus.admin().scheduled(10).await?).key.ends_with("other"));
    rig.finish(worker, 0).await?;
    Ok(())
}
