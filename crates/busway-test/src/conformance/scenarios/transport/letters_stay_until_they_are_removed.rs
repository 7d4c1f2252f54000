use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    queue.bury((0..3).map(numbered)).await?;

    let mut closed = queue.cursor().await?;
    closed.next(1).await?;
    let second = closed.next(1).await?;
    closed.settle(&receipts(&second), Remedy::Remove).await?;
    closed.close().await?;
    // Often enough to pass the limit at which some brokers drop a message.
    for _ in 0..25 {
        assert_eq!(numbers(&queue.dead_letters().await?), [0, 2]);
    }

    let mut dropped = queue.cursor().await?;
    dropped.next(2).await?;
    drop(dropped);
    let look = async || queue.dead_letters().await;
    eventually("both letters", look, |letters| numbers(letters) == [0, 2]).await?;
    Ok(queue.expect_only_dead(2).await?)
}
