use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    queue.bury((0..2).map(numbered)).await?;

    let mut cursor = queue.cursor().await?;
    queue.bury([numbered(2)]).await?;
    let first = cursor.next(1).await?;
    cursor.settle(&receipts(&first), Remedy::Replay).await?;
    let reader = queue.open().await?;
    reader.replace(&reader.take_one().await?, [dead(&[])]).await?;

    assert_eq!(numbers(&read_to_end(cursor).await?), [1]);
    assert_eq!(numbers(&queue.dead_letters().await?), [1, 2, 0]);
    Ok(())
}
