use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe, queue) = (rig.bus().await?, rig.probe(), rig.queue(INBOX).await?);
    bus.admin().set_paused(INBOX, true).await?;
    let worker = rig.start(inbox().ordered().handle(probe.succeeds::<Job>())).await?;

    bus.send_all((0..20).map(Job)).partition_key("one").await?;
    probe.exactly(0).await?;
    queue.expect_depth(20, 0, 0, 0).await?;
    bus.admin().set_paused(INBOX, false).await?;

    assert_eq!(in_turn(&probe.exactly(20).await?), Vec::from_iter(0..20));
    Ok(rig.finish(worker, 0).await?)
}
