use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let handler = probe.waits_at_the_gate::<Job>().fair_by(|job| job.0 / 1000);
    let worker = rig.start(inbox().concurrency(1).handle(handler)).await?;
    bus.send_all((0..150).map(Job)).await?;
    probe.at_least(1).await?;
    bus.send_all((1000..1020).map(Job)).await?;
    let stored = async || bus.admin().keys(INBOX, 10).await;
    eventually("the quiet key's line", stored, |keys| keys.iter().any(|it| it.key == "1")).await?;

    probe.open_the_gate();
    let turns = in_turn(&probe.exactly(170).await?);
    assert!(turns[..50].contains(&1000), "{turns:?}");
    rig.finish(worker, 0).await?;
    Ok(())
}
