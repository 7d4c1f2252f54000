use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, old, new, other) = (rig.bus().await?, rig.probe(), rig.probe(), rig.probe());
    let failing = old.handler::<News, _>(async |call: Call| match call.number {
        1 => Err(busway::permanent("never")),
        _ => Err("not with this version".into()),
    });
    let patient = || inbox().retry(Ladder::new([millis(100); 600]));
    let worker = bus.start(patient().handle(failing)).await?;
    bus.publish_all([News(1), News(2)]).await?;
    dead_letters(&bus, INBOX, 1).await?;
    let before = old.until(|calls| in_turn(calls).contains(&2)).await?;
    worker.shutdown().await?;

    let renamed = new.succeeds::<News>().named("mail").formerly("default");
    let worker =
        bus.start(patient().handle(renamed).handle(other.succeeds::<News>().named("sms"))).await?;
    bus.admin().dead_letters(INBOX).replay().await?;

    let after = new.exactly(2).await?;
    assert_eq!((handled(&after), other.all().len()), (vec![1, 2], 0));
    let keys =
        |calls: &[Call]| BTreeSet::from_iter(calls.iter().map(|it| it.ctx.idempotency_key()));
    assert_eq!(keys(&after), keys(&before));
    Ok(rig.finish(worker, 0).await?)
}
