use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let events = [["a"], ["b"], ["c"], ["d"]];

    let queues = try_join_all(events.iter().map(|event| rig.subscriber(INBOX, event))).await?;

    let queue = &queues[0];
    queue.send_batch(&[event("a", 0), event("b", 1), event("c", 2), event("d", 3)]).await?;
    assert_eq!(sorted(numbers(&queue.drain().await?)), [0, 1, 2, 3]);
    Ok(())
}
