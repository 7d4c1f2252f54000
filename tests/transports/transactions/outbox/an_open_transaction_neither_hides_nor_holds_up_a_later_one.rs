use crate::transactions::prelude::*;

pub(crate) async fn run(rig: Rig) -> Verdict {
    let (bus, _worker) = rig.start(rig.inbox()).await?;
    let (mut earlier, mut later) = (rig.begin().await?, rig.begin().await?);
    bus.send(Note(1)).in_tx(&mut earlier).await?;
    bus.send(Note(2)).in_tx(&mut later).await?;

    later.commit().await?;
    assert_eq!(rig.told(1).await?, [2]);

    earlier.commit().await?;
    assert_eq!(rig.told(2).await?, [1, 2]);
    Ok(())
}
