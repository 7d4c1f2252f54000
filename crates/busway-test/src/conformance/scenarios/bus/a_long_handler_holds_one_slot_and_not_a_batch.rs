use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, long) = (rig.bus().await?, rig.probe());
    let both = inbox().handle(long.waits_at_the_gate::<Chore>()).handle(async |_: Job| {});
    bus.send(Chore(0)).await?;
    bus.send_all((0..20_000).map(Job)).await?;

    let (worker, spy) = rig.start_spied(both).await?;

    let acknowledged =
        |seen: &[Seen]| seen.iter().filter(|one| **one == Seen::Acknowledged).count();
    spy.until(|seen| seen.len() >= 20_000 && acknowledged(seen) >= 20_000).await?;
    rig.queue(INBOX).await?.expect_depth(0, 1, 0, 0).await?;
    long.open_the_gate();
    rig.finish(worker, 0).await?;
    assert_eq!((acknowledged(&spy.all()), long.all().len()), (20_001, 1));
    Ok(())
}
