use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let handler = probe.handler::<Job, _>(async |call: Call| match call.number {
        0..3 => panic!("this handler panics on purpose"),
        3..6 => std::future::pending().await,
        _ => Ok(()),
    });
    let cramped = inbox().concurrency(2).timeout(millis(100)).retry(Ladder::new([millis(10)]));
    let worker = bus.start(cramped.handle(handler)).await?;

    bus.send_all((0..7).map(Job)).await?;

    for letter in dead_letters(&bus, INBOX, 6).await? {
        let panicked = letter.envelope().body[0] < b'3';
        let reason = if panicked { DeadReason::Panicked } else { DeadReason::TimedOut };
        assert_eq!((letter.reason(), letter.attempts()), (reason, 2));
    }
    assert_eq!(handled(&probe.at_least(13).await?).last(), Some(&6));
    Ok(rig.finish(worker, 6).await?)
}
