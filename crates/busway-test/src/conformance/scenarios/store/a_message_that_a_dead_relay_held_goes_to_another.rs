use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let list = rig.list().await?;
    for number in 0..3 {
        list.change(add(Due::Now, number)).await?;
    }
    let loser = list.open_with_lease(SHORT_LEASE).await?;
    let winner = rig.list().await?.open_with_lease(SHORT_LEASE).await?.polling();

    let before_they_were_taken = rig.now();
    let stale = loser.take(3).await?;
    let current = winner.take_over(&stale).await?;
    // A store may keep its times in whole milliseconds.
    assert_not_early(rig.now(), before_they_were_taken + SHORT_LEASE - millis(1));
    loser.try_stale(&stale).await?;

    assert_eq!(winner.renew(&receipts(&current)).await?, []);
    winner.end_all(&current, Outcome::Done).await?;
    winner.expect_nothing_for(SHORT_LEASE + QUIET).await?;
    assert!(read_to_end(list.parked().await?).await?.is_empty());
    Ok(())
}
