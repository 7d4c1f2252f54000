use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let handler = probe.handler::<Job, _>(async |call: Call| match call.ctx.attempt() {
        1 => Err(busway::retry_after(millis(150), "throttled")),
        _ => Err(busway::permanent("the card is stolen")),
    });
    let worker = bus.start(inbox().retry(Ladder::new([AN_HOUR; 5])).handle(handler)).await?;

    bus.send(Job(1)).await?;

    let letter = one(dead_letters(&bus, INBOX, 1).await?);
    assert_eq!((letter.reason(), letter.attempts()), (DeadReason::Permanent, 2));
    let calls = probe.all();
    assert_not_early(calls[1].at, calls[0].at + millis(150));
    Ok(rig.finish(worker, 1).await?)
}
