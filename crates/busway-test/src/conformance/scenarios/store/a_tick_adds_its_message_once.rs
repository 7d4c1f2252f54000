use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let replicas = try_join_all((0..4).map(|_| rig.list())).await?;
    let list = &replicas[0];
    let start = rig.this_millisecond();
    let next = start + millis(200);

    assert!(!list.change(tick("report", start, 0)).await?, "a new schedule has missed nothing");
    let added =
        try_join_all(replicas.iter().map(|one| one.change(tick("report", next, 1)))).await?;
    assert_eq!(sorted(added), [false, false, false, true]);
    assert!(!list.change(tick("report", next - millis(1), 2)).await?);

    let relay = list.open().await?;
    assert_eq!(numbers(&relay.take(1).await?), [1]);
    assert_not_early(rig.now(), next);
    Ok(relay.expect_nothing_for(QUIET).await?)
}
