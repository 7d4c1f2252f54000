use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let counters = try_join_all((0..4).map(|_| rig.store())).await?;

    let count_ten = counters.iter().map(async |store| {
        let (mut seen, mut made) = (0, 0);
        while made < 10 {
            let next = [write(named("count"), seen + 1, "").expecting(seen)];
            match one(apply(&**store, Changes::Records(&next), None).await?) {
                Made => (seen, made) = (seen + 1, made + 1),
                other => seen = other.found().map_or(seen, |record| record.version),
            }
        }
        Ok::<_, BoxError>(())
    });
    try_join_all(count_ten).await?;

    assert_eq!(rig.change(RecordChange::read(named("count"))).await?, Found(Record::new(40, "")));
    Ok(())
}
