use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    queue.send_numbers(0..1).await?;
    let reader = queue.open().await?;

    // Often enough to pass the limit at which some brokers drop a message.
    for _ in 0..25 {
        let delivery = reader.take_one().await?;
        assert_same(&delivery.envelope, &numbered(0));
        assert_eq!(delivery.redeliveries, 0);
        reader.end(&delivery, Outcome::Release).await?;
    }
    reader.close().await?;

    assert_eq!(numbers(&queue.drain().await?), [0]);
    Ok(())
}
