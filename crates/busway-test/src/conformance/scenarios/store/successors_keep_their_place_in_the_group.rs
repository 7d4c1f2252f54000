use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let list = rig.grouped("bus/jobs").await?;
    let worker = list.open().await?;
    list.append(&[("a", 0), ("a", 1)]).await?;
    let (first, failed) = (worker.take_one().await?, rig.now());

    let copy = |wait, name| retry(millis(wait), &[("copy", name)]);
    worker.replace(&first, [copy(100, "a"), copy(0, "b"), copy(10, "c")]).await?;

    for copy in [Some("a"), Some("b"), Some("c"), None] {
        worker.end(&worker.take_one().await?, Outcome::Release).await?;
        let first = worker.take_one().await?;
        assert_not_early(rig.now(), failed + millis(100));
        assert_eq!((first.envelope.headers.get("copy"), first.redeliveries), (copy, 0));
        worker.end(&first, Outcome::Done).await?;
    }
    Ok(())
}
