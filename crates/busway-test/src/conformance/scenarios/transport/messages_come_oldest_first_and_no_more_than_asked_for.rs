use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    queue.send_numbers(0..20).await?;
    queue.send_numbers(20..25).await?;

    let reader = queue.open().await?;
    assert_eq!(numbers(&reader.take(1).await?), [0]);
    assert_eq!(numbers(&reader.take(10).await?), Vec::from_iter(1..11));
    assert_eq!(numbers(&reader.take(14).await?), Vec::from_iter(11..25));

    assert!(patiently("a fetch of an empty queue", reader.fetch(10)).await??.is_empty());
    Ok(())
}
