use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    queue.send_numbers(0..1).await?;
    let holder = queue.open_with_lease(secs(1)).await?;
    let other = rig.queue(INBOX).await?.open_with_lease(secs(1)).await?.polling();
    let held = holder.take(1).await?;

    let mut last_renewed = rig.now();
    for _ in 0..3 {
        sleep(millis(100)).await;
        last_renewed = rig.now();
        assert_eq!(holder.renew(&receipts(&held)).await?, []);
    }
    let delivery = other.take_one().await?;

    // A broker may keep its times in whole milliseconds.
    assert_not_early(rig.now(), last_renewed + secs(1) - millis(1));
    assert_eq!(delivery.redeliveries, 1);
    Ok(())
}
