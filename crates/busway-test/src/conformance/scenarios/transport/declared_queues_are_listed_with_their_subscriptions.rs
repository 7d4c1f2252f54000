use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    rig.queue("plain").await?;
    let queue = rig.subscriber("audit", &["placed", "paid", "shipped"]).await?;
    let change = QueueSpec::new("audit").unsubscribing(["paid"]);
    queue.transport.declare(&change, Setup::Create).await?;

    let listed = rig.transport().await?.queues().await?;

    let listed = listed.into_iter().map(|queue| (queue.name, sorted(queue.subscribe).join(" ")));
    assert_eq!(
        sorted(listed),
        [("audit".into(), "placed shipped".into()), ("plain".into(), String::new())]
    );
    Ok(())
}
