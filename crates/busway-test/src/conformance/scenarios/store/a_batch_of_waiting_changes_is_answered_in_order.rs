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
        list.guarded(0, later, 5),
        list.guarded(0, later, 6),
        cancel("report"),
    ];
    let answers = list.change_all(&changes).await?;

    assert_eq!(
        answers,
        [Absent, Made, Made, Made, Made, Made, Found(Record::new(1, "rule")), Absent]
    );
    assert_eq!(sorted(list.keys().await?), ["added", "replaced"]);
    Ok(())
}
