use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    queue.send_numbers(0..1).await?;

    assert_eq!(rig.crash_holding_one(INBOX).await?.redeliveries, 0);
    assert_eq!(rig.crash_holding_one(INBOX).await?.redeliveries, 1);

    let reader = queue.open().await?.polling();
    let delivery = reader.take_one().await?;
    assert_same(&delivery.envelope, &numbered(0));
    assert_eq!(delivery.redeliveries, 2);

    reader.replace(&delivery, [retry(millis(0), &[])]).await?;
    assert_eq!(reader.take_one().await?.redeliveries, 0, "a successor starts from zero");
    Ok(())
}
