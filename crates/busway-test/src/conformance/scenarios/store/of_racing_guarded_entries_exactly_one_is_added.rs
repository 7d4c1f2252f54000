use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let replicas = try_join_all((0..4).map(|_| rig.list())).await?;
    let due = rig.this_millisecond() + millis(200);

    let offers = replicas.iter().map(|list| list.change(list.guarded(0, Due::At(due), 1)));
    assert_eq!(sorted(try_join_all(offers).await?), [false, false, false, true]);

    let relay = replicas[0].open().await?;
    assert_eq!(numbers(&relay.take(1).await?), [1]);
    assert_not_early(rig.now(), due);
    Ok(relay.expect_nothing_for(QUIET).await?)
}
