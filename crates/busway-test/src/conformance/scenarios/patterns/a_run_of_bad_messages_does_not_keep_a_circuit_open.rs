use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    bus.send_all((0..20).map(Job)).await?;
    bus.send_all((20..300).map(Job)).await?;
    let handler = probe.handler::<Job, _>(async |call: Call| match call.number {
        ..20 => Err("this one is bad".into()),
        _ => Ok(()),
    });
    let breaker = CircuitBreaker::new(5, secs(1));
    let endpoint = inbox().concurrency(1).retry(Ladder::new([millis(20); 2]));
    let worker = rig.start(endpoint.circuit_breaker(breaker).handle(handler)).await?;

    let letters = dead_letters(&bus, INBOX, 20).await?;
    assert!(letters.iter().all(|letter| letter.attempts() == 3));
    let good = |calls: &[Call]| Vec::from_iter(handled(calls).into_iter().filter(|n| *n >= 20));
    assert_eq!(
        good(&probe.until(|calls| good(calls).len() >= 280).await?),
        Vec::from_iter(20..300)
    );
    Ok(rig.finish(worker, 20).await?)
}
