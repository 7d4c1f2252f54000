use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let hanging = inbox().shutdown_timeout(secs(3)).handle(probe.waits_at_the_gate::<Job>());
    let worker = bus.start(hanging).await?;
    bus.send(Job(1)).await?;
    let call = one(probe.at_least(1).await?);

    patiently("the worker to stop", worker.shutdown()).await??;

    let left = one(rig.queue(INBOX).await?.drain().await?);
    assert_eq!((&left.envelope.headers, left.redeliveries), (call.ctx.headers(), 0));
    Ok(())
}
