use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let strict = || inbox().concurrency(4).retry(Ladder::none()).handle(probe.succeeds::<Job>());

    for round in 0..10 {
        bus.send_all((round * 100..(round + 1) * 100).map(Job)).await?;
        let before = probe.all().len();
        let worker = bus.start(strict()).await?;
        probe.at_least(before + 1).await?;
        worker.shutdown().await?;
    }
    let worker = bus.start(strict()).await?;
    probe.at_least(1000).await?;
    rig.finish(worker, 0).await?;

    let calls = probe.all();
    assert_eq!(handled(&calls), Vec::from_iter(0..1000));
    assert_eq!(attempts(&calls), [1; 1000]);
    // RabbitMQ counts a delivery that is under way when its consumer stops, which makes no suspect.
    let mut crashes = calls.iter().filter_map(|call| call.ctx.headers().get(header::CRASHES));
    assert!(crashes.all(|count| matches!(count, "0" | "1")));
    Ok(())
}
