use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    queue.send_numbers(0..10).await?;
    let reader = queue.open().await?;

    reader.end(&reader.take_one().await?, Outcome::Done).await?;
    sleep(millis(100)).await;
    reader.close().await?;

    let left = queue.drain().await?;
    assert_eq!(sorted(numbers(&left)), Vec::from_iter(1..10));
    assert!(left.iter().all(|delivery| delivery.redeliveries == 0), "{left:?}");
    Ok(())
}
