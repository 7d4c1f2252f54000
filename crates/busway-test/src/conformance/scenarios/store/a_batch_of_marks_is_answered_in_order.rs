use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let (first, second) = (rig.attempt().await?, rig.attempt().await?);
    let (claim, complete) = (Claim(AN_HOUR), Complete(AN_HOUR));
    first.mark_all([(1, claim), (2, complete)]).await?;

    let states = second.mark_all([(3, claim), (1, claim), (4, complete), (2, claim), (0, claim)]);

    assert_eq!(states.await?, [Claimed, Busy, Done, Done, Claimed]);
    Ok(())
}
