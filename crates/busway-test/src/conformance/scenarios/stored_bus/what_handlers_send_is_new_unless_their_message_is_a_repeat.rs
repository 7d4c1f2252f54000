use crate::conformance::prelude::*;

async fn notify(call: Call) -> Result<(), BoxError> {
    Ok(call.ctx.send(Chore(call.number)).to("notices").await?)
}

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe, notices) = (rig.bus().await?, rig.probe(), rig.probe());
    let handler = probe.handler::<Job, _>(async |call: Call| match call.number {
        1 | 2 => Err("it fails for good".into()),
        _ => notify(call).await,
    });
    let handler = handler.on_exhausted(rig.probe().handler::<Job, _>(notify));
    let endpoints = [
        inbox().retry(Ladder::none()).keep_marks(millis(200)).handle(handler),
        endpoint("notices").idempotent().handle(notices.succeeds::<Chore>()),
    ];
    let _worker = bus.start(endpoints).await?;

    // Two messages with one key each have their own final failure.
    for number in [1, 2] {
        bus.send(Job(number)).idempotency_key("order").await?;
        dead_letters(&bus, INBOX, number as usize).await?;
    }
    assert_eq!(handled(&notices.at_least(2).await?), [1, 2]);

    // So has one that is replayed and fails again.
    assert_eq!(bus.admin().dead_letters(INBOX).limit(1).replay().await?, 1);
    assert_eq!(handled(&notices.at_least(3).await?), [1, 1, 2]);

    // Once a key's mark has run out, the next message with that key is new work.
    bus.send(Job(3)).idempotency_key("order").await?;
    notices.at_least(4).await?;
    let send_again =
        async || bus.send(Job(4)).idempotency_key("order").await.map(|()| handled(&notices.all()));
    eventually("a notice of the new work", send_again, |all| all.contains(&4)).await?;
    Ok(())
}
