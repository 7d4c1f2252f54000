use busway::store::GroupChange;

use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let list = rig.grouped("bus/jobs").await?;
    let worker = list.open().await?;
    list.append(&[("a", 0), ("a", 1), ("a", 2), ("a", 3), ("a", 4)]).await?;
    let first = worker.take_one().await?;
    let advance =
        || GroupChange::Advance { group: "a".into(), first: first.receipt.clone(), more: 2 };

    assert_eq!(list.change_group(advance()).await?, Made);
    assert_eq!(list.change_group(advance()).await?, Absent, "it is no longer the first");

    let next = worker.take(3).await?;
    assert_eq!(sorted(numbers(&next)), [1, 2, 3]);
    assert_eq!(worker.renew(&receipts(std::slice::from_ref(&first))).await?, []);
    worker.end(&first, Outcome::Done).await?;
    worker.expect_nothing_for(QUIET).await?;
    worker.end_all(&next, Outcome::Done).await?;
    let last = worker.take(1).await?;
    assert_eq!(numbers(&last), [4]);
    worker.end_all(&last, Outcome::Done).await?;
    assert!(list.peek(Peek::groups("", 10)).await?.is_empty());
    Ok(())
}
