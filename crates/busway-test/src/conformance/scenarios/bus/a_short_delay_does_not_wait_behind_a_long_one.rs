use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let _worker = rig.start(inbox().handle(probe.succeeds::<Job>())).await?;

    bus.send(Job(60)).after(secs(60)).await?;
    let sent = rig.now();
    bus.send(Job(1)).after(secs(1)).await?;

    let call = one(probe.at_least(1).await?);
    assert_eq!(call.number, 1);
    assert_not_early(call.at, sent + secs(1));
    assert!(call.at < sent + secs(30), "it waited {:?}", call.at.duration_since(sent)?);
    Ok(())
}
