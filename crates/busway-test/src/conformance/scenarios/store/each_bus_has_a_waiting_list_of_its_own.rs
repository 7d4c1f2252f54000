use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let (ours, theirs) =
        (rig.list_of("redis://host/a").await?, rig.list_of("redis://host/A").await?);
    ours.change(add(Due::Now, 0)).await?;
    ours.change(add_keyed("seat", Due::After(AN_HOUR), 1)).await?;
    ours.change(ours.guarded(0, Due::After(AN_HOUR), 2)).await?;

    assert!(theirs.keys().await?.is_empty());
    assert!(!theirs.change(cancel("seat")).await?);
    assert!(theirs.change(theirs.guarded(0, Due::After(AN_HOUR), 3)).await?);
    theirs.open().await?.expect_nothing_for(QUIET).await?;

    let relay = ours.open().await?;
    relay.replace(&relay.take_one().await?, [dead(&[])]).await?;
    assert!(read_to_end(theirs.parked().await?).await?.is_empty());
    assert_eq!(ours.keys().await?, ["seat"]);
    Ok(())
}
