use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe, up) = (rig.bus().await?, rig.probe(), Log::<()>::new());
    let (dependency, done) = (up.clone(), Log::new());
    let succeeded = done.clone();
    let handler = probe.handler::<Job, _>(move |call| {
        let is_up = !dependency.all().is_empty();
        let result = is_up.then(|| succeeded.push((call.number, call.ctx.attempt())));
        std::future::ready(result.ok_or("the dependency is down".into()))
    });
    let breaker = CircuitBreaker::new(1, millis(200));
    let endpoint = inbox().concurrency(4).retry(Ladder::none()).circuit_breaker(breaker);
    let worker = bus.start(endpoint.handle(handler)).await?;

    bus.send_all((0..50).map(Job)).await?;
    let tries = probe.at_least(7).await?;
    assert!(!worker.health().is_ready());
    assert_not_early(tries[6].at, tries[0].at + millis(400));
    up.push(());

    assert_eq!(sorted(done.at_least(50).await?), Vec::from_iter((0..50).map(|number| (number, 1))));
    Ok(rig.finish(worker, 0).await?)
}
