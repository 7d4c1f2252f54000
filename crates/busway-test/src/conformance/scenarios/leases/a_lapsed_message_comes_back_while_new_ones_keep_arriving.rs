use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    queue.send_numbers(0..1).await?;
    rig.crash_holding_one(INBOX).await?;
    queue.send_numbers(1..10).await?;
    let reader = queue.open_with_lease(SHORT_LEASE).await?;

    let take_a_full_batch = async || {
        queue.send_numbers(1..3).await?;
        let batch = reader.take(2).await?;
        reader.end_all(&batch, Outcome::Done).await?;
        Ok::<_, BoxError>(numbers(&batch))
    };

    eventually("the lapsed message", take_a_full_batch, |batch| batch.contains(&0)).await?;
    Ok(())
}
