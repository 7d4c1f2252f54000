use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let list = rig.grouped("bus/jobs").await?;
    list.append(&[("a", 0), ("a", 1)]).await?;
    let (loser, winner) = (list.open_with_lease(SHORT_LEASE).await?, list.open().await?.polling());
    let stale = loser.take_one().await?;
    let current = winner.take_one().await?;
    assert_eq!((&current.envelope, current.redeliveries), (&numbered(0), 1));

    loser.end(&stale, Outcome::Done).await?;

    winner.expect_nothing_for(QUIET).await?;
    winner.end(&current, Outcome::Done).await?;
    assert_eq!(numbers(&winner.take(1).await?), [1]);
    Ok(())
}
