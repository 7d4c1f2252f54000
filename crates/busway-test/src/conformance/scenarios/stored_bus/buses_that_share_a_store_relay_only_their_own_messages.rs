use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (ours, theirs) = (rig.probe(), rig.probe());
    let other_broker = rig.another_broker().await?.fixture.connect().await?;
    let other_bus = Bus::builder(other_broker).store(rig.store().await?).await?;
    let _other_worker = other_bus.start(inbox().handle(theirs.succeeds::<Job>())).await?;

    // Our bus is gone by the due time, which leaves the other as the only relay.
    rig.bus().await?.send(Job(1)).after(millis(200)).schedule_key("shared").await?;
    assert!(!other_bus.cancel("shared").await?);
    other_bus.send(Job(2)).after(millis(300)).schedule_key("shared").await?;
    assert_eq!(handled(&theirs.exactly(1).await?), [2]);

    let _worker = rig.start(inbox().handle(ours.succeeds::<Job>())).await?;
    assert_eq!(handled(&ours.exactly(1).await?), [1]);
    Ok(())
}
