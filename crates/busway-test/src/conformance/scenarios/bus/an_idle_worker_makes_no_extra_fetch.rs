use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (worker, spy) = rig.start_spied(inbox().handle(async |_: Job| {})).await?;
    sleep(QUIET).await;
    assert_eq!(spy.at_least(2).await?, [Seen::ShortFetch, Seen::Wait]);

    rig.bus().await?.send(Job(1)).await?;
    spy.until(|seen| seen.contains(&Seen::Acknowledged)).await?;
    sleep(secs(1)).await;

    // The message may take a fetch, and is followed by one more wait.
    let seen = spy.all();
    assert!(seen.len() <= 5, "{seen:?}");
    Ok(rig.finish(worker, 0).await?)
}
