use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let handler = probe.handler::<Job, _>(async |call| match call.number {
        10 => Err("try again in an hour".into()),
        20 => Err(busway::permanent("never")),
        _ => Ok(()),
    });
    let worker = bus.start(inbox().ordered().retry(Ladder::new([AN_HOUR])).handle(handler)).await?;

    for number in [10, 11, 20, 21, 30, 31] {
        bus.send(Job(number)).partition_key(number / 10).await?;
    }

    assert_eq!(handled(&probe.exactly(5).await?), [10, 20, 21, 30, 31]);
    let letter = one(dead_letters(&bus, INBOX, 1).await?);
    assert_eq!((letter.error(), letter.attempts()), ("never", 1));
    eventually("the held message", async || bus.admin().depth(INBOX).await, |d| d.ready == 1)
        .await?;
    assert_eq!(bus.admin().dead_letters(INBOX).replay().await?, 1);
    assert_eq!(in_turn(&probe.at_least(6).await?)[5], 20);
    Ok(worker.shutdown().await?)
}
