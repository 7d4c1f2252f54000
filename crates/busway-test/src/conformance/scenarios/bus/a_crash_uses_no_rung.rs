use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    bus.send(Job(1)).await?;
    rig.crash_holding_one(INBOX).await?;
    rig.crash_holding_one(INBOX).await?;

    let strict = inbox().retry(Ladder::none()).lease(secs(2)).poll(millis(100));
    let worker = bus.start(strict.handle(probe.succeeds::<Job>())).await?;

    let call = one(probe.at_least(1).await?);
    assert_eq!(call.ctx.attempt(), 1);
    assert_eq!(call.ctx.headers().get(header::CRASHES), Some("2"));
    Ok(rig.finish(worker, 0).await?)
}
