use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let handlers = inbox()
        .retry(Ladder::new([millis(10)]))
        .handle(probe.succeeds::<News>().named("sound"))
        .handle(probe.fails_once::<News>().named("flaky"))
        .handle(probe.fails::<News>().named("broken").retry(Ladder::none()));
    let worker = bus.start(handlers).await?;

    bus.publish(News(1)).await?;
    assert_eq!(one(dead_letters(&bus, INBOX, 1).await?).handler(), Some("broken"));
    bus.admin().dead_letters(INBOX).replay().await?;

    probe.at_least(5).await?;
    rig.finish(worker, 1).await?;
    assert_eq!(
        sorted(probe.all().iter().map(|call| call.ctx.handler())),
        ["broken", "broken", "flaky", "flaky", "sound"]
    );
    Ok(())
}
