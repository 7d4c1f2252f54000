use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe, period) = (rig.bus().await?, rig.probe(), millis(300));
    let endpoint =
        || inbox().handle(probe.succeeds::<Job>().rate_by(|_| "all", Rate::new(10, period)));
    let (one, other) = try_join!(rig.start(endpoint()), rig.start(endpoint()))?;
    let sent = rig.now();
    bus.send_all((0..35).map(Job)).await?;

    let calls = probe.exactly(35).await?;
    assert_eq!((handled(&calls), attempts(&calls)), (Vec::from_iter(0..35), vec![1; 35]));
    for (earlier, began) in (0..).zip(sorted(calls.iter().map(|call| call.at))) {
        assert_not_early(began, sent + period * (earlier / 10));
    }
    one.shutdown().await?;
    rig.finish(other, 0).await?;
    Ok(())
}
