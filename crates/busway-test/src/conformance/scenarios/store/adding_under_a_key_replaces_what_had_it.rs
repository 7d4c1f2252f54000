use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let list = rig.list().await?;

    list.change(add_keyed("sooner", Due::After(AN_HOUR), 0)).await?;
    list.change(add_keyed("sooner", Due::After(millis(50)), 1)).await?;
    list.change(add_keyed("later", Due::After(secs(30)), 2)).await?;
    list.change(add_keyed("later", Due::After(AN_HOUR), 3)).await?;

    let relay = list.open().await?;
    assert_eq!(numbers(&relay.take(1).await?), [1]);
    relay.expect_nothing_for(QUIET).await?;
    let left = one(list.peek(Peek::first(10)).await?);
    assert_eq!((left.key.as_str(), left.envelope), ("later", numbered(3)));
    assert_not_early(left.due, rig.now() + AN_HOUR / 2);
    Ok(())
}
