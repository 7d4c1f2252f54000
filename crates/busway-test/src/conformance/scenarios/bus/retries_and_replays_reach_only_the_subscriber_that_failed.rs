use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let subscriber = |name| endpoint(name).retry(Ladder::new([millis(10)]));
    let subscribers = [
        subscriber("sound").handle(probe.succeeds::<News>()),
        subscriber("replayed").handle(probe.fails::<News>()),
        subscriber("left").handle(probe.fails::<News>()),
    ];
    let _worker = bus.start(subscribers).await?;
    bus.publish(News(1)).await?;
    try_join!(dead_letters(&bus, "replayed", 1), dead_letters(&bus, "left", 1))?;

    bus.admin().dead_letters("replayed").replay().await?;

    let calls = probe.exactly(7).await?;
    let calls_of = |name| calls.iter().filter(|call| call.ctx.endpoint() == name).count();
    assert_eq!(["sound", "replayed", "left"].map(calls_of), [1, 4, 2]);
    Ok(())
}
