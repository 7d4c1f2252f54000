use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, failing, reacting) = (rig.bus().await?, rig.probe(), rig.probe());
    let release = reacting.handler::<Job, _>(async |call: Call| {
        Ok(call.ctx.send(Chore(call.number)).to("seats").await?)
    });
    let handler = failing.fails::<Job>().retry(Ladder::new([millis(10)])).on_exhausted(release);
    let worker = bus.start(inbox().handle(handler)).await?;

    bus.send(Job(7)).await?;

    let letter = one(dead_letters(&bus, INBOX, 1).await?);
    assert_eq!((letter.error(), letter.attempts()), ("number 7 failed", 2));
    assert_eq!(attempts(&failing.all()), [1, 2]);
    assert_eq!(one(reacting.all()).ctx.last_error(), Some("number 7 failed"));
    assert_eq!(one(rig.queue("seats").await?.drain().await?).envelope.body, "7");
    Ok(rig.finish(worker, 1).await?)
}
