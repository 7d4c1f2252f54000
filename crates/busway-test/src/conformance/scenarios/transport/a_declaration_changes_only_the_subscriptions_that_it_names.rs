use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let publisher = rig.queue("publisher").await?;
    let queue = rig.subscriber(INBOX, &["kept", "ended"]).await?;
    publisher.send_batch(&[event("kept", 0), event("ended", 1), event("begun", 2)]).await?;

    let change =
        QueueSpec::new(INBOX).subscribing(["begun"]).unsubscribing(["ended", "never-subscribed"]);
    queue.transport.declare(&change, Setup::Create).await?;
    publisher.send_batch(&[event("kept", 3), event("ended", 4), event("begun", 5)]).await?;

    assert_eq!(sorted(numbers(&queue.drain().await?)), [0, 1, 3, 5]);
    Ok(())
}
