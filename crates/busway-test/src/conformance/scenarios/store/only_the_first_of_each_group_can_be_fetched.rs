use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let list = rig.grouped("bus/jobs").await?;
    assert_eq!(list.count().await?, 0);
    let worker = rig.grouped("bus/jobs").await?.open().await?;
    list.append(&[("a", 0), ("a", 1), ("A", 10)]).await?;
    list.append(&[("A", 11), ("a", 2)]).await?;
    rig.grouped("bus/other").await?.append(&[("a", 99)]).await?;
    assert_eq!(list.count().await?, 5);

    for expected in [vec![0, 10], vec![1, 11], vec![2]] {
        let firsts = worker.take(expected.len()).await?;
        assert_eq!(sorted(numbers(&firsts)), expected);
        worker.expect_nothing_for(millis(50)).await?;
        worker.end_all(&firsts, Outcome::Done).await?;
    }
    assert_eq!(list.count().await?, 0);
    Ok(())
}
