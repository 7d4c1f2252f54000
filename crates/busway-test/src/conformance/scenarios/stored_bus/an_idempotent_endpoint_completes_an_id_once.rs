use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());

    for number in 0..2 {
        let endpoint = inbox().idempotent().handle(probe.succeeds::<Job>());
        let (worker, spy) = rig.start_spied(endpoint).await?;
        bus.send(Job(number)).header(header::ID, SHARED_ID).await?;
        spy.until(|seen| seen.contains(&Seen::Acknowledged)).await?;
        rig.finish(worker, 0).await?;
    }

    assert_eq!(handled(&probe.all()), [0]);
    Ok(())
}
