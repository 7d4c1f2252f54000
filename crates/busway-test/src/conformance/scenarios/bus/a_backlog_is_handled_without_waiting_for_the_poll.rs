use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (probe, poll) = (rig.probe(), secs(10));
    rig.bus().await?.send_all((0..25).map(Job)).await?;

    let batched = inbox().fetch_batch(10).poll(poll).handle(probe.succeeds::<Job>());
    let (_worker, spy) = rig.start_spied(batched).await?;
    let started = Instant::now();

    assert_eq!(handled(&probe.at_least(25).await?), Vec::from_iter(0..25));
    assert!(started.elapsed() < poll * 9 / 10, "the worker waited for the poll");
    let mut seen = spy.all();
    seen.retain(|one| *one != Seen::Acknowledged);
    assert!(!seen.windows(2).any(|pair| pair == [Seen::FullFetch, Seen::Wait]), "{seen:?}");
    Ok(())
}
