use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    queue.send_numbers(0..3).await?;
    let reader = queue.open_with_lease(SHORT_LEASE).await?.polling();
    let stale = reader.take(3).await?;
    let current = reader.take_over(&stale).await?;

    reader.try_stale(&stale).await?;

    assert_eq!(reader.renew(&receipts(&current)).await?, []);
    reader.end_all(&current, Outcome::Done).await?;
    reader.close().await?;
    Ok(queue.expect_empty().await?)
}
