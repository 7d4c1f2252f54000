use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let plan = |job: &Job| if job.0.is_multiple_of(2) { 1 } else { 3 };
    let endpoint =
        || inbox().handle(probe.waits_at_the_gate::<Job>().concurrency_by(|job| job.0 % 2, plan));
    let (one, other) = try_join!(rig.start(endpoint()), rig.start(endpoint()))?;
    bus.send_all((0..40).map(Job)).await?;

    assert_eq!(sorted(probe.exactly(4).await?.iter().map(|it| it.number % 2)), [0, 1, 1, 1]);

    probe.open_the_gate();
    let calls = probe.exactly(40).await?;
    assert_eq!((handled(&calls), attempts(&calls)), (Vec::from_iter(0..40), vec![1; 40]));
    one.shutdown().await?;
    rig.finish(other, 0).await?;
    Ok(())
}
