use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let finish_on_shutdown = probe.handler::<Job, _>(async |call: Call| {
        call.ctx.shutdown_token().cancelled().await;
        sleep(millis(100)).await;
        Ok(call.ctx.send(Chore(call.number)).to("later").await?)
    });
    bus.send_all((0..10).map(Job)).await?;
    let worker = bus.start(inbox().concurrency(2).handle(finish_on_shutdown)).await?;
    probe.at_least(2).await?;

    worker.shutdown().await?;

    assert_eq!(probe.all().len(), 2);
    assert_eq!(rig.queue("later").await?.drain().await?.len(), 2);
    let left = rig.queue(INBOX).await?.drain().await?;
    assert_eq!(Vec::from_iter(left.iter().map(|delivery| delivery.redeliveries)), [0; 8]);
    Ok(())
}
