use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let list = rig.list().await?;
    let start = rig.this_millisecond();
    list.change(tick("report", start, 0)).await?;
    assert!(list.change(tick("report", start + millis(100), 1)).await?);

    assert!(!list.change(cancel("report")).await?);
    assert!(!list.change(add_keyed("report", Due::After(AN_HOUR), 2)).await?);
    assert!(list.change(tick("report", start + millis(101), 3)).await?);

    assert_eq!(sorted(numbers(&list.open().await?.take(2).await?)), [1, 3]);
    assert!(list.change(cancel("report")).await?);
    Ok(())
}
