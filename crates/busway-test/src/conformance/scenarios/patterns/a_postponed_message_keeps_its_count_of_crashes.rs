use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    bus.send(Job(1)).await?;
    rig.crash_holding_one(INBOX).await?;

    // The first failure opens the circuit, which postpones the message.
    let handler = probe.handler::<Job, _>(async |call: Call| {
        call.ctx.headers().get(header::FIRST_SETBACK).map(drop).ok_or("it is down".into())
    });
    let breaker = CircuitBreaker::new(1, millis(100));
    let worker = rig.start(inbox().circuit_breaker(breaker).handle(handler)).await?;

    let calls = probe.exactly(2).await?;
    assert_eq!(attempts(&calls), [1, 1]);
    assert_eq!(calls[1].ctx.headers().get(header::CRASHES), Some("1"));
    Ok(rig.finish(worker, 0).await?)
}
