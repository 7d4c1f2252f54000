use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, canceller, probe) = (rig.bus().await?, rig.bus().await?, rig.probe());
    let worker = rig.start(inbox().handle(probe.succeeds::<Job>())).await?;

    // The cancels come from 50 ms before the due time to 50 ms after it.
    let race = async |number: u32| -> Result<_, BoxError> {
        bus.send(Job(number)).after(millis(150)).schedule_key(number).await?;
        sleep(millis(100 + u64::from(number))).await;
        Ok((!canceller.cancel(number).await?).then_some(number))
    };
    let too_late = Vec::from_iter(try_join_all((0..100).map(race)).await?.into_iter().flatten());

    assert_eq!(handled(&probe.exactly(too_late.len()).await?), too_late);
    Ok(rig.finish(worker, 0).await?)
}
