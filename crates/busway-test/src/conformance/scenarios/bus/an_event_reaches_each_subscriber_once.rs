use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let subscribe = |name| rig.start(endpoint(name).handle(probe.succeeds::<News>()));
    bus.publish(News(0)).await?;
    let _workers = try_join!(subscribe("mail"), subscribe("mail"), subscribe("audit"))?;

    bus.publish_all([News(1), News(2)]).await?;

    let calls = probe.exactly(4).await?;
    assert_eq!(
        sorted(calls.iter().map(|call| (call.ctx.endpoint(), call.number))),
        [("audit", 1), ("audit", 2), ("mail", 1), ("mail", 2)]
    );
    Ok(())
}
