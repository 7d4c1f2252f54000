use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let probe = rig.probe();
    let flaky = inbox().retry(Ladder::new([millis(10)])).handle(probe.fails_once::<Job>());
    // A foreign sender gives no signal on some brokers.
    let worker = rig.start(flaky.poll(millis(100))).await?;

    rig.fixture.send_raw(INBOX, Some(Job::NAME), b"7").await?;

    let calls = probe.at_least(2).await?;
    assert_eq!((handled(&calls), attempts(&calls)), (vec![7, 7], vec![1, 2]));
    assert!(!calls[0].ctx.id().is_empty());
    assert_eq!(calls[0].ctx.id(), calls[1].ctx.id());
    Ok(rig.finish(worker, 0).await?)
}
