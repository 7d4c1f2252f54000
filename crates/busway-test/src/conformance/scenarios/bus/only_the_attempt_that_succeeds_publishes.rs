use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, publisher, subscriber) = (rig.bus().await?, rig.probe(), rig.probe());
    let publish_then_fail_twice = publisher.handler::<Job, _>(async |call: Call| {
        call.ctx.publish(News(call.ctx.attempt())).await?;
        call.fail_until_attempt(3)
    });
    let both = inbox().handle(publish_then_fail_twice).handle(subscriber.succeeds::<News>());
    let worker = bus.start(both.retry(Ladder::new([millis(10); 2]))).await?;

    bus.send(Job(1)).await?;

    assert_eq!(handled(&subscriber.at_least(1).await?), [3]);
    for Call { ctx, .. } in publisher.all() {
        assert!(ctx.publish(News(9)).await.is_err(), "a publish outlived its handler");
    }
    rig.finish(worker, 0).await?;
    assert_eq!(handled(&subscriber.all()), [3]);
    Ok(())
}
