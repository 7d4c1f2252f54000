use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let ordered = || inbox().ordered().lease(secs(2));
    let hangs_at_five = probe.handler::<Job, _>(async |call| match call.number {
        5 => call.wait_at_the_gate().await,
        _ => Ok(()),
    });
    let crashing = rig.start(ordered().handle(hangs_at_five)).await?;
    bus.send_all((0..20).map(Job)).partition_key("only").await?;
    probe.at_least(6).await?;

    crashing.abort().await;
    bus.send_all((20..30).map(Job)).partition_key("only").await?;
    let worker = rig.start(ordered().handle(probe.succeeds::<Job>())).await?;

    assert_eq!(in_turn(&probe.exactly(31).await?), Vec::from_iter((0..=5).chain(5..30)));
    Ok(rig.finish(worker, 0).await?)
}
