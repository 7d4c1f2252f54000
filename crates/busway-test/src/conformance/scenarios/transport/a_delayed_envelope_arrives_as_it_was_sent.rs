use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    let sent = with_headers(numbered(1), &[("tenant", "acme")]);

    queue.send(Due::After(millis(100)), sent.clone()).await?;
    queue.send(Due::After(millis(100)), sent.clone()).await?;

    for delivery in queue.open().await?.take(2).await? {
        assert_same(&delivery.envelope, &sent);
        assert_eq!(delivery.redeliveries, 0);
    }
    Ok(())
}
