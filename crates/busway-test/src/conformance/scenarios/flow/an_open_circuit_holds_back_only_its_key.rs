use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let handler = probe.handler::<Job, _>(async |call: Call| match call.number {
        ..100 => Err("the URL is dead".into()),
        _ => Ok(()),
    });
    let handler = handler
        .concurrency_by(|job| job.0 / 100, 1)
        .breaker_by(|job| job.0 / 100, CircuitBreaker::new(2, AN_HOUR));
    let worker = rig.start(inbox().retry(Ladder::new([AN_HOUR])).handle(handler)).await?;
    bus.send_all((0..10).map(Job)).await?;
    let keys = async || bus.admin().keys(INBOX, 10).await;
    eventually("an open circuit", keys, |keys| {
        keys.iter().any(|it| it.reason == "the circuit of 0 is open")
    })
    .await?;
    let failed = probe.all().len();
    assert!((2..5).contains(&failed), "{failed} were tried");

    bus.send_all((100..110).map(Job)).await?;
    assert_eq!(handled(&probe.exactly(failed + 10).await?)[failed..], Vec::from_iter(100..110));
    worker.shutdown().await?;
    assert_eq!(bus.admin().depth(INBOX).await?.dead, 0);
    Ok(())
}
