use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let transport = rig.fixture.connect().await?;
    // A transport whose queues share nothing finds nothing missing.
    let _ = transport.prepare(Setup::Verify).await;
    assert_eq!(rig.fixture.count_queues().await?, 0);

    let queue = rig.subscriber(INBOX, &["known"]).await?;
    let before = rig.fixture.count_queues().await?;
    let subscribed = |event: &str| QueueSpec::new(INBOX).subscribing([event]);
    transport.prepare(Setup::Verify).await?;
    transport.declare(&subscribed("known"), Setup::Verify).await?;

    for (spec, name) in [(QueueSpec::new("absent"), "absent"), (subscribed("novel"), "novel")] {
        let error = transport.declare(&spec, Setup::Verify).await.err().ok_or("it was found")?;
        assert!(error.to_string().contains(name), "{name} is not named in: {error}");
    }
    assert_eq!(rig.fixture.count_queues().await?, before);
    queue.send_batch(&[event("novel", 0)]).await?;
    Ok(queue.expect_empty().await?)
}
