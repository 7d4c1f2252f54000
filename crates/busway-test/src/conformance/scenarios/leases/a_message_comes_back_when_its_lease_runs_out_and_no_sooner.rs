use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    queue.send_numbers(0..1).await?;
    let holder = queue.open_with_lease(SHORT_LEASE).await?;
    let other = rig.queue(INBOX).await?.open_with_lease(SHORT_LEASE).await?.polling();

    let before_it_was_taken = rig.now();
    holder.take_one().await?;
    let delivery = other.take_one().await?;

    // A broker may keep its times in whole milliseconds.
    assert_not_early(rig.now(), before_it_was_taken + SHORT_LEASE - millis(1));
    assert_eq!(delivery.redeliveries, 1);
    Ok(())
}
