use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let failing = inbox().idempotent().retry(Ladder::new([millis(10)]));
    let _worker = bus.start(failing.handle(probe.fails::<Job>())).await?;

    bus.send(Job(1)).await?;
    dead_letters(&bus, INBOX, 1).await?;
    bus.admin().dead_letters(INBOX).replay().await?;

    assert_eq!(attempts(&probe.at_least(4).await?), [1, 2, 1, 2]);
    Ok(())
}
