use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let worker = rig.start(inbox().handle(probe.succeeds::<Job>())).await?;
    bus.schedule("digest", Schedule::every(secs(1)), Job(1)).await?;
    probe.at_least(1).await?;

    bus.schedule("digest", Schedule::every(secs(1)), Job(2)).await?;
    probe.until(|calls| calls.iter().filter(|call| call.number == 2).count() >= 2).await?;
    let listed = one(bus.admin().schedules().await?);
    assert_eq!((&*listed.name, &*listed.rule), ("digest", "every 1000 ms"));

    assert!(bus.unschedule("digest").await?);
    assert!(!bus.unschedule("digest").await?);
    assert!(bus.admin().schedules().await?.is_empty());
    worker.shutdown().await?;
    let calls = probe.all();
    assert_eq!(BTreeSet::from_iter(calls.iter().map(|call| call.ctx.id())).len(), calls.len());
    Ok(())
}
