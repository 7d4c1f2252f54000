use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let subscribed = || inbox().handle(probe.succeeds::<News>());
    let without_the_handler = || inbox().handle(probe.succeeds::<Job>());

    bus.start(subscribed()).await?.shutdown().await?;
    rig.start(without_the_handler()).await?.shutdown().await?;
    bus.publish(News(1)).await?;
    rig.queue(INBOX).await?.expect_depth(1, 0, 0, 0).await?;

    let worker = rig.start(subscribed()).await?;
    probe.at_least(1).await?;
    worker.shutdown().await?;
    rig.start(without_the_handler().unsubscribe::<News>()).await?.shutdown().await?;
    bus.publish(News(2)).await?;

    Ok(rig.queue(INBOX).await?.expect_empty().await?)
}
