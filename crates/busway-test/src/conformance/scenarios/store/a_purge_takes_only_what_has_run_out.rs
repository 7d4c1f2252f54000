use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let (first, second) = (rig.attempt().await?, rig.attempt().await?);
    first.mark_all([(0, Complete(AN_HOUR)), (1, Claim(AN_HOUR))]).await?;
    first
        .mark_all([(2, Complete(millis(1))), (3, Claim(millis(1))), (4, Claim(millis(1)))])
        .await?;
    sleep(millis(50)).await;

    let store = rig.store().await?;
    let purged = [store.purge(2).await?, store.purge(2).await?, store.purge(2).await?];

    assert!(matches!(purged, [2, 1, 0] | [0, 0, 0]), "purged {purged:?}");
    let states = second.mark_all((0..4).map(|key| (key, Claim(AN_HOUR)))).await?;
    assert_eq!(states, [Done, Busy, Claimed, Claimed]);
    Ok(())
}
