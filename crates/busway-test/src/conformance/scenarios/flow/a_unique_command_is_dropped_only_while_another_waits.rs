use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, other, probe) = (rig.bus().await?, rig.bus().await?, rig.probe());
    rig.queue(INBOX).await?;
    let racing = [&bus, &other, &bus, &other].map(|it| it.send(Job(1)).unique("a").into_future());
    assert_eq!(sorted(try_join_all(racing).await?), [false, false, false, true]);
    assert!(bus.send(Job(2)).unique("b").await?);

    let worker = rig.start(inbox().handle(probe.waits_at_the_gate::<Job>())).await?;
    assert_eq!(handled(&probe.exactly(2).await?), [1, 2]);

    assert!(bus.send(Job(3)).unique("a").await?, "the first has begun");
    probe.open_the_gate();
    assert_eq!(handled(&probe.exactly(3).await?), [1, 2, 3]);
    rig.finish(worker, 0).await?;
    Ok(())
}
