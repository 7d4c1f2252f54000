use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let stores = try_join_all((0..4).map(|_| rig.store())).await?;

    let count_once = stores.iter().map(async |store| {
        let (mut transaction, read) = store.begin(&[RecordChange::read(named("count"))]).await?;
        let count = one(read).found().map_or(0, |record| record.version);
        sleep(millis(20)).await;
        let next = [write(named("count"), count + 1, "")];
        apply(&**store, Changes::Records(&next), Some(transaction.connection())).await?;
        Ok::<_, BoxError>(transaction.commit().await?)
    });
    try_join_all(count_once).await?;

    assert_eq!(rig.change(RecordChange::read(named("count"))).await?, Found(Record::new(4, "")));
    Ok(())
}
