use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.subscriber(INBOX, &["heard"]).await?;
    let batch = [
        event("unheard", 0),
        queue.addressed(Due::Now, numbered(1)),
        event("heard", 2),
        event("unheard", 3),
        event("heard", 4),
    ];

    let answers: Result<Vec<_>, _> = queue.transport.send(&batch, None).await.into_iter().collect();

    use Accepted::{NoSubscriber, Stored};
    assert_eq!(answers?, [NoSubscriber, Stored, Stored, NoSubscriber, Stored]);
    assert_eq!(numbers(&queue.drain().await?), [1, 2, 4]);
    Ok(())
}
