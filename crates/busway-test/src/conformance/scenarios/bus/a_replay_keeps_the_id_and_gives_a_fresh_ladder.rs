use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let failing = inbox().retry(Ladder::new([millis(10)])).handle(probe.fails::<Job>());
    let worker = bus.start(failing).await?;
    bus.send(Job(1)).await?;
    let before = one(dead_letters(&bus, INBOX, 1).await?);

    assert_eq!(rig.bus().await?.admin().dead_letters(INBOX).replay().await?, 1);

    assert_eq!(attempts(&probe.at_least(4).await?), [1, 2, 1, 2]);
    let after = one(dead_letters(&bus, INBOX, 1).await?);
    assert_eq!((after.id(), after.attempts()), (before.id(), 2));
    Ok(rig.finish(worker, 1).await?)
}
