use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let forgetful = inbox().keep_marks(millis(200)).handle(probe.succeeds::<Job>());
    let (_worker, spy) = rig.start_spied(forgetful).await?;
    bus.send(Job(1)).idempotency_key("order-7").await?;
    spy.until(|seen| seen.contains(&Seen::Acknowledged)).await?;

    sleep(millis(250)).await;
    bus.send(Job(2)).idempotency_key("order-7").await?;

    assert_eq!(handled(&probe.at_least(2).await?), [1, 2]);
    Ok(())
}
