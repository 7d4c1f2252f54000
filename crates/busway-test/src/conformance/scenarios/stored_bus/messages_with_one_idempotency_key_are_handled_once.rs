use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let (worker, duplicates) =
        rig.start_noting_duplicates(inbox().handle(probe.succeeds::<Job>())).await?;

    let send = |number| bus.send(Job(number)).idempotency_key(number).into_future();
    try_join_all([1, 2, 1, 1, 2].map(send)).await?;

    duplicates.at_least(3).await?;
    let calls = probe.all();
    assert_eq!(handled(&calls), [1, 2]);
    assert_eq!(sorted(calls.iter().map(|call| call.ctx.idempotency_key())), ["1", "2"]);
    Ok(rig.finish(worker, 0).await?)
}
