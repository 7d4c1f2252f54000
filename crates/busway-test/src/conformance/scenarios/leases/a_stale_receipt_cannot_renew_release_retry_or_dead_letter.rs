use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    queue.send_numbers(0..3).await?;
    let loser = queue.open_with_lease(SHORT_LEASE).await?;
    let stale = loser.take(3).await?;
    let winner = rig.queue(INBOX).await?.open_with_lease(SHORT_LEASE).await?.polling();
    let current = winner.take_over(&stale).await?;

    loser.try_stale(&stale).await?;

    assert_eq!(winner.renew(&receipts(&current)).await?, []);
    winner.end_all(&current, Outcome::Done).await?;
    try_join!(winner.close(), loser.close())?;
    Ok(queue.expect_empty().await?)
}
