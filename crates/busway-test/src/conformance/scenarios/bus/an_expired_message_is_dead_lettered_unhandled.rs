use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    bus.send(Job(1)).expires_in(millis(50)).await?;
    bus.send(Job(2)).expires_in(AN_HOUR).await?;
    sleep(millis(100)).await;

    let worker = bus.start(inbox().handle(probe.succeeds::<Job>())).await?;

    assert_eq!(one(dead_letters(&bus, INBOX, 1).await?).reason(), DeadReason::Expired);
    assert_eq!(handled(&probe.at_least(1).await?), [2]);
    bus.admin().dead_letters(INBOX).replay().await?;
    assert_eq!(handled(&probe.at_least(2).await?), [1, 2]);
    Ok(rig.finish(worker, 0).await?)
}
