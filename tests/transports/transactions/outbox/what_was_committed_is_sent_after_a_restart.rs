use crate::transactions::prelude::*;

pub(crate) async fn run(rig: Rig) -> Verdict {
    let (bus, worker) = rig.start(rig.inbox()).await?;
    let mut tx = rig.begin().await?;
    bus.send(Note(1)).in_tx(&mut tx).await?;
    bus.publish(News(2)).in_tx(&mut tx).await?;
    worker.shutdown().await?;
    drop(bus);
    sleep(QUIET).await;

    tx.commit().await?;

    assert_eq!(rig.count("busway.waiting").await?, if rig.relays() { 2 } else { 0 });
    let _restarted = rig.start(rig.inbox()).await?;
    assert_eq!(rig.told(2).await?, [1, 2]);
    Ok(())
}
