use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let list = rig.list().await?;
    let soonest = rig.this_millisecond() + AN_HOUR;
    list.change(add_keyed("a", Due::After(AN_HOUR * 3), 0)).await?;
    list.change(add_keyed("b", Due::At(soonest), 1)).await?;
    list.change(add_keyed("c", Due::After(AN_HOUR * 2), 2)).await?;
    list.change(add(Due::After(AN_HOUR / 2), 3)).await?;

    assert_eq!(list.keys().await?, ["b", "c", "a"]);
    let first = one(list.peek(Peek::first(1)).await?);
    assert_eq!((first.key.as_str(), first.due), ("b", soonest));
    assert_same(&first.envelope, &numbered(1));
    assert_same(&one(list.peek(Peek::key("c")).await?).envelope, &numbered(2));
    assert!(list.peek(Peek::key("d")).await?.is_empty());
    Ok(())
}
