use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let hold =
        async |_: Job, ctx: Context| ctx.send(Job(0)).after(AN_HOUR).schedule_key("hold").await;
    let pay = async |_: Chore, ctx: Context| {
        let won = ctx.cancel("hold").await?;
        ctx.publish(News(won.into())).await
    };
    let worker =
        bus.start(inbox().handle(hold).handle(pay).handle(probe.succeeds::<News>())).await?;
    bus.send(Job(1)).await?;
    eventually("the hold", async || bus.admin().scheduled(10).await, |all| all.len() == 1).await?;

    bus.send(Chore(1)).await?;

    assert_eq!(handled(&probe.at_least(1).await?), [1]);
    assert!(bus.admin().scheduled(10).await?.is_empty());
    Ok(rig.finish(worker, 0).await?)
}
