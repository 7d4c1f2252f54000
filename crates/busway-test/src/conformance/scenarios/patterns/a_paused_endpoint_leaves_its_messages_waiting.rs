use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let worker = rig.start(inbox().handle(probe.succeeds::<Job>())).await?;
    let health = async || Ok::<_, BoxError>(worker.health().to_string());

    bus.admin().set_paused(INBOX, true).await?;
    eventually("the pause", health, |health| health == "inbox: paused\n").await?;
    bus.send_all((0..3).map(Job)).await?;
    probe.exactly(0).await?;
    assert_eq!(bus.admin().paused().await?, [INBOX]);
    bus.admin().set_paused(INBOX, false).await?;

    assert_eq!(attempts(&probe.exactly(3).await?), [1; 3]);
    Ok(rig.finish(worker, 0).await?)
}
