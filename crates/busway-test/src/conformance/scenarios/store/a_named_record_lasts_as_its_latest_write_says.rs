use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let (store, written) = (rig.store().await?, rig.now());
    let brief = |name| write(named(name), 1, "brief").expiring_in(millis(300));
    apply(&*store, Changes::Records(&["gone", "kept"].map(brief)), None).await?;
    apply(&*store, Changes::Records(&[write(named("kept"), 2, "")]), None).await?;

    let read = async || rig.change(RecordChange::read(named("gone"))).await;
    eventually("the record to expire", read, |answer| *answer == Absent).await?;

    // A store may keep its times in whole milliseconds.
    assert_not_early(rig.now(), written + millis(299));
    assert_eq!(rig.change(RecordChange::read(named("kept"))).await?, Found(Record::new(2, "")));
    assert_eq!(rig.change(write(named("gone"), 5, "").expecting(4)).await?, Made);
    Ok(())
}
