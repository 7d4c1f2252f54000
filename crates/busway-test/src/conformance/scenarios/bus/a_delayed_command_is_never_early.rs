use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let _worker = rig.start(inbox().handle(probe.succeeds::<Job>())).await?;
    bus.send(Job(0)).await?;
    let delay = Duration::from_micros(250_900);

    let due = rig.now() + delay;
    try_join!(bus.send(Job(1)).after(delay).into_future(), bus.send(Job(2)).at(due).into_future())?;

    for call in probe.at_least(3).await?.iter().filter(|call| call.number > 0) {
        assert_not_early(call.at, due);
    }
    Ok(())
}
