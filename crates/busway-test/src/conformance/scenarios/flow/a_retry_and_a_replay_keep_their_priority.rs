use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let worker =
        rig.start(inbox().retry(Ladder::new([millis(50)])).handle(probe.fails::<Job>())).await?;
    bus.send(Job(1)).priority(Priority::High).await?;
    let dead = async || bus.admin().dead_letters(INBOX).list().await;
    eventually("a dead letter", dead, |letters| letters.len() == 1).await?;

    assert_eq!(bus.admin().dead_letters(INBOX).replay().await?, 1);

    let calls = probe.exactly(4).await?;
    assert_eq!(attempts(&calls), [1, 2, 1, 2]);
    assert!(calls.iter().all(|call| call.ctx.headers().get(header::PRIORITY) == Some("high")));
    worker.shutdown().await?;
    let depth = async || bus.admin().depth(INBOX).await;
    eventually("its count", depth, |depth| depth.dead == 1).await?;
    Ok(())
}
