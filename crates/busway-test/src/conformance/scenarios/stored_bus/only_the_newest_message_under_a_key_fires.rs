use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, other, probe) = (rig.bus().await?, rig.bus().await?, rig.probe());
    let worker = bus.start(inbox().handle(probe.succeeds::<Job>())).await?;

    bus.send(Job(1)).after(AN_HOUR).schedule_key("reminder").await?;
    other.send(Job(2)).after(secs(30)).schedule_key("reminder").await?;
    let due = rig.now() + millis(200);
    bus.send(Job(3)).at(due).schedule_key("reminder").await?;

    let call = one(probe.exactly(1).await?);
    assert_eq!(call.number, 3);
    assert_not_early(call.at, due);
    assert!(!other.cancel("reminder").await?, "a delivered message was cancelled");
    assert!(other.admin().scheduled(10).await?.is_empty());
    Ok(rig.finish(worker, 0).await?)
}
