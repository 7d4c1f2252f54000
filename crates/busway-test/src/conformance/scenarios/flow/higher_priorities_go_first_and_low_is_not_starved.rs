use futures_util::FutureExt;

use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    rig.queue(INBOX).await?;
    bus.send_all((0..30).map(Job)).priority(Priority::Low).await?;
    bus.send_all((100..160).map(Job)).await?;
    bus.send_all((200..260).map(Job)).priority(Priority::High).await?;
    assert_eq!(bus.admin().endpoints().await?.len(), 1);
    assert!(bus.admin().paused().await?.is_empty());

    // Priorities decide only while the handlers, and not the broker, are what is waited for.
    let slow = probe.handler::<Job, _>(|_| sleep(millis(20)).map(Ok));
    let worker = rig.start(inbox().concurrency(1).handle(slow)).await?;

    let turns = in_turn(&probe.exactly(150).await?);
    let last = |hundreds| turns.iter().rposition(|number| number / 100 == hundreds);
    assert!(last(2) < last(1) && last(1) < last(0), "{turns:?}");
    assert!(turns.iter().position(|number| *number < 100) < last(1), "{turns:?}");
    rig.finish(worker, 0).await?;
    Ok(())
}
