use std::time::Duration;

use crate::transactions::prelude::*;

pub(crate) async fn run(rig: Rig) -> Verdict {
    let (bus, _worker) = rig.start(rig.inbox()).await?;
    let moment = Duration::from_millis(1);

    let mut tx = rig.begin().await?;
    assert!(bus.send(Note(1)).unique("key").in_tx(&mut tx).await?);
    bus.send(Note(2)).debounce("key", moment, AN_HOUR).in_tx(&mut tx).await?;
    tx.rollback().await?;

    let mut tx = rig.begin().await?;
    assert!(bus.send(Note(3)).unique("key").in_tx(&mut tx).await?);
    assert!(!bus.send(Note(4)).unique("key").in_tx(&mut tx).await?);
    bus.send(Note(5)).debounce("key", moment, AN_HOUR).in_tx(&mut tx).await?;
    bus.send(Note(6)).debounce("key", moment, AN_HOUR).in_tx(&mut tx).await?;
    tx.commit().await?;

    assert_eq!(rig.told(2).await?, [3, 6]);
    assert!(bus.admin().scheduled(10).await?.is_empty());
    Ok(())
}
