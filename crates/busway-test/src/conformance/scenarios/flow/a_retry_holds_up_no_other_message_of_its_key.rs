use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let handler = probe.handler::<Job, _>(async |call: Call| {
        call.fail_until_attempt(if call.number == 0 { 9 } else { 1 })
    });
    let endpoint = inbox().retry(Ladder::new([millis(50), AN_HOUR]));
    let worker = rig.start(endpoint.handle(handler.concurrency_by(|_| "all", 1))).await?;
    bus.send(Job(0)).await?;
    assert_eq!(attempts(&probe.at_least(2).await?), [1, 2]);

    bus.send_all((1..4).map(Job)).await?;

    assert_eq!(handled(&probe.exactly(5).await?), [0, 0, 1, 2, 3]);
    worker.shutdown().await?;
    Ok(())
}
