use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let (store, text) = (rig.store().await?, format!("{:ü<120}", "'; {a}:*\n\\"));
    let keys = [
        RecordKey::named("saga", "a", "b"),
        RecordKey::named("queue", "a", "b"),
        RecordKey::named("queue", "A", "b"),
        RecordKey::named("queue", "a", "B"),
        RecordKey::named("queue", "", ""),
        RecordKey::named("queue", &text, &text),
    ];
    let values = ["{}", "", " ", "null", &"é".repeat(1 << 19), &text];
    let records =
        Vec::from_iter((1..).zip(values).map(|(version, value)| Record::new(version, value)));
    let writes =
        keys.iter().zip(&records).map(|(key, it)| RecordChange::write(key.clone(), it.clone()));
    apply(&*store, Changes::Records(&Vec::from_iter(writes)), None).await?;

    let read = apply(&*store, Changes::Records(&keys.map(RecordChange::read)), None).await?;

    assert!(read.into_iter().eq(records.into_iter().map(Found)));
    Ok(())
}
