use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let subscriber = |name| endpoint(name).idempotent().handle(probe.succeeds::<News>());
    let with_two = subscriber("mail").handle(probe.succeeds::<News>().named("copy"));
    let _workers = try_join!(rig.start(subscriber("audit")), rig.start(with_two))?;

    bus.publish(News(1)).header(header::ID, SHARED_ID).await?;
    probe.at_least(3).await?;
    bus.publish(News(1)).header(header::ID, SHARED_ID).await?;

    let calls = probe.exactly(3).await?;
    assert_eq!(
        sorted(calls.iter().map(|call| (call.ctx.endpoint(), call.ctx.handler()))),
        [("audit", "default"), ("mail", "copy"), ("mail", "default")]
    );
    Ok(())
}
