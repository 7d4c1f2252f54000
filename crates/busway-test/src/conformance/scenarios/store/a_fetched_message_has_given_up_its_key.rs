use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let list = rig.list().await?;
    list.change(add_keyed("seat", Due::Now, 0)).await?;
    let relay = list.open().await?;

    relay.end(&relay.take_one().await?, Outcome::Release).await?;

    assert!(list.keys().await?.is_empty());
    assert!(!list.change(cancel("seat")).await?);
    list.change(add_keyed("seat", Due::After(AN_HOUR), 1)).await?;
    let released = relay.take(1).await?;
    assert_eq!(numbers(&released), [0]);
    relay.end_all(&released, Outcome::Done).await?;
    assert!(list.change(cancel("seat")).await?, "the key's new message went with the old one");
    Ok(())
}
