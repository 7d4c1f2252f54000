use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let list = rig.list().await?;
    let later = Due::After(AN_HOUR);
    list.change(add_keyed("replaced", later, 0)).await?;
    list.change(add_keyed("cancelled", later, 1)).await?;

    let changes = [
        cancel("unknown"),
        add_keyed("replaced", later, 2),
        add(later, 3),
        cancel("cancelled"),
        add_keyed("added", later, 4),
        tick("new", rig.this_millisecond(), 5),
    ];
    let answers = list.store.change_waiting(list.bus, &changes).await?;

    assert_eq!(answers, [false, true, false, true, false, false]);
    assert_eq!(sorted(list.keys().await?), ["added", "replaced"]);
    Ok(())
}
