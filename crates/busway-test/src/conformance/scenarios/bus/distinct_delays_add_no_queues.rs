use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let bus = rig.bus().await?;
    let send = |number| bus.send(Job(number)).after(AN_HOUR + secs(7) * number).into_future();
    send(5000).await?;
    let queues = rig.fixture.count_queues().await?;

    for thousand in 0..5 {
        try_join_all((thousand * 1000..(thousand + 1) * 1000).map(send)).await?;
    }

    assert_eq!(rig.fixture.count_queues().await?, queues);
    rig.queue(INBOX).await?.expect_depth(0, 0, 5001, 0).await?;
    Ok(())
}
