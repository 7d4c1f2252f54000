use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let is_paid = async |_: Job, ctx: Context| match ctx.attempt() {
        1 => Ok(false),
        2 => Err("the database is down"),
        attempt => Ok(attempt == 4),
    };
    let handler = probe.fails::<Job>().skip_if(is_paid).retry(Ladder::new([millis(10); 9]));
    let (worker, spy) = rig.start_spied(inbox().handle(handler)).await?;

    bus.send(Job(1)).await?;

    spy.until(|seen| seen.contains(&Seen::Acknowledged)).await?;
    assert_eq!(attempts(&probe.all()), [1, 3]);
    Ok(rig.finish(worker, 0).await?)
}
