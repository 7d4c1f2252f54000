use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    let longest = queue.transport.capabilities().max_delay;

    queue.send(Due::After(longest), numbered(0)).await?;
    queue.send(Due::At(rig.now() + longest), numbered(1)).await?;
    queue.send(Due::After(millis(100)), numbered(2)).await?;

    let reader = queue.open().await?;
    assert_eq!(numbers(&reader.take(1).await?), [2]);
    Ok(reader.expect_nothing_for(QUIET).await?)
}
