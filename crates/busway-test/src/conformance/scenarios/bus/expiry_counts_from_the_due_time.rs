use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let _worker = bus.start(inbox().handle(probe.succeeds::<Job>())).await?;

    let due = rig.now() + millis(200);
    bus.send(Job(1)).after(millis(200)).expires_in(AN_HOUR).await?;

    let expiry = one(probe.at_least(1).await?).time(header::EXPIRY_TIME)?;
    // The header holds whole milliseconds.
    assert_not_early(expiry, due + AN_HOUR - millis(1));
    Ok(())
}
