use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let (leaver, joiner) = (rig.queue("leaver").await?, rig.queue("joiner").await?);
    let _worker = bus.start(inbox().handle(probe.succeeds::<News>())).await?;
    let news = || vec![News::NAME.to_owned()];
    let join = |name| QueueSpec::new(name).subscribing(news());
    let leave = |name| QueueSpec::new(name).unsubscribing(news());
    let began = Instant::now();
    bus.admin().declare(&join("leaver")).await?;
    // Long enough for two more declarations, at whatever pace the machine has.
    let delay = secs(2) + began.elapsed() * 10;

    let due = rig.now() + delay;
    bus.publish(News(1)).after(delay).await?;
    bus.admin().declare(&leave("leaver")).await?;
    bus.admin().declare(&join("joiner")).await?;

    assert_not_early(one(probe.at_least(1).await?).at, due);
    joiner.expect_depth(1, 0, 0, 0).await?;
    Ok(leaver.expect_empty().await?)
}
