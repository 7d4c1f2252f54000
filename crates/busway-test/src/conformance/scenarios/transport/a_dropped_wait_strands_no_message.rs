use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    let reader = rig.queue(INBOX).await?.open().await?;
    assert!(reader.fetch(10).await?.is_empty());

    // The messages come while the wait is under way but no longer polled.
    let mut wait = reader.wait(10, AN_HOUR);
    let _ = timeout(millis(100), &mut wait).await;
    queue.send_numbers(0..3).await?;
    sleep(millis(100)).await;
    drop(wait);
    patiently("the receiver to close", reader.close()).await??;

    let left = queue.open().await?.take(3).await?;
    assert_eq!(sorted(numbers(&left)), [0, 1, 2]);
    assert!(left.iter().all(|delivery| delivery.redeliveries == 0), "{left:?}");
    Ok(())
}
