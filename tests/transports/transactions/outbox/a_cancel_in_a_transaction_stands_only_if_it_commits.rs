use crate::transactions::prelude::*;

pub(crate) async fn run(rig: Rig) -> Verdict {
    let (bus, _worker) = rig.start(rig.inbox()).await?;
    bus.send(Note(1)).after(AN_HOUR).schedule_key("before").await?;

    let mut tx = rig.begin().await?;
    assert!(bus.cancel("before").in_tx(&mut tx).await?);
    tx.rollback().await?;
    assert_eq!(bus.admin().scheduled(10).await?.len(), 1);

    let mut tx = rig.begin().await?;
    assert!(bus.cancel("before").in_tx(&mut tx).await?);
    assert!(!bus.cancel("before").in_tx(&mut tx).await?);
    bus.send(Note(2)).schedule_key("within").in_tx(&mut tx).await?;
    assert!(bus.cancel("within").in_tx(&mut tx).await?);
    bus.send(Note(3)).schedule_key("replaced").in_tx(&mut tx).await?;
    bus.send(Note(4)).schedule_key("replaced").in_tx(&mut tx).await?;
    tx.commit().await?;

    assert_eq!(rig.told(1).await?, [4]);
    assert!(bus.admin().scheduled(10).await?.is_empty());
    Ok(())
}
