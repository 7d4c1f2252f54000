use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe, interval) = (rig.bus().await?, rig.probe(), millis(250));
    let ticking = || {
        inbox().recurring("tick", Schedule::every(interval), Job(0)).handle(probe.succeeds::<Job>())
    };
    bus.start(ticking()).await?.shutdown().await?;
    let stopped = rig.now();
    sleep(interval * 4).await;

    let starting = rig.now();
    let _worker = bus.start(ticking()).await?;
    let started = rig.now();

    let ticks =
        |calls: &[Call]| sorted(calls.iter().filter_map(|call| call.time(header::TIME).ok()));
    let caught_up = |tick: &SystemTime| (starting - interval..=started).contains(tick);
    probe.until(|calls| ticks(calls).iter().any(caught_up)).await?;
    sleep(QUIET).await;
    let missed = stopped..starting - interval;
    assert!(!ticks(&probe.all()).iter().any(|tick| missed.contains(tick)));
    Ok(())
}
