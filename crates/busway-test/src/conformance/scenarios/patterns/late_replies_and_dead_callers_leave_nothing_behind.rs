use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (patient, gone) = (rig.bus().await?, rig.bus().await?);
    rig.queue(INBOX).await?;
    let before = rig.fixture.count_queues().await?;
    let queued = async || patient.admin().depth(INBOX).await;
    for (count, bus) in [(1, &patient), (2, &gone)] {
        tokio::select! {
            reply = bus.request(Question(count)) => panic!("no worker runs, yet {reply:?} came"),
            stored = eventually("the request", queued, |d| d.ready == u64::from(count)) => stored?,
        };
    }
    let timed_out = patient.request(Question(3)).timeout(QUIET).await;
    assert!(matches!(timed_out, Err(busway::Error::RequestTimedOut { .. })), "{timed_out:?}");
    drop(gone);

    let worker = rig.start(inbox().handle(async |Question(n): Question| n.to_string())).await?;

    assert_eq!(patient.request(Question(4)).await?, "4");
    drop(patient);
    rig.finish(worker, 0).await?;
    let count = async || rig.fixture.count_queues().await;
    eventually("the inboxes to go", count, |count| *count <= before).await?;
    Ok(())
}
