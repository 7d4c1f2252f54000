use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let waits = [millis(50), millis(200), millis(100)];
    let worker = bus.start(inbox().retry(Ladder::new(waits)).handle(probe.fails::<Job>())).await?;

    bus.send(Job(7)).await?;

    let calls = probe.at_least(4).await?;
    assert_eq!(attempts(&calls), [1, 2, 3, 4]);
    for (pair, wait) in calls.windows(2).zip(waits) {
        assert_not_early(pair[1].at, pair[0].at + wait);
        assert_eq!(pair[1].ctx.id(), pair[0].ctx.id());
    }
    let letter = one(dead_letters(&bus, INBOX, 1).await?);
    assert_eq!((letter.reason(), letter.attempts()), (DeadReason::Failed, 4));
    assert_eq!((letter.id(), letter.error()), (calls[0].ctx.id(), "number 7 failed"));
    assert_eq!(letter.envelope().body, "7");
    Ok(rig.finish(worker, 1).await?)
}
