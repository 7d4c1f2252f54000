use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;

    queue.send(Due::At(SystemTime::UNIX_EPOCH), numbered(0)).await?;
    queue.send(Due::At(rig.now() - AN_HOUR), numbered(1)).await?;

    assert_eq!(sorted(numbers(&queue.open().await?.take(2).await?)), [0, 1]);
    Ok(())
}
