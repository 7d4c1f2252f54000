use crate::transactions::prelude::*;

pub(crate) async fn run(rig: Rig) -> Verdict {
    let (bus, _worker) = rig.start(rig.inbox()).await?;
    let send_from = async |first: i32| {
        let mut tx = rig.begin().await?;
        bus.send(Note(first)).in_tx(&mut tx).await?;
        bus.publish(News(first + 1)).in_tx(&mut tx).await?;
        bus.send(Note(first + 2)).after(millis(50)).in_tx(&mut tx).await?;
        bus.publish(News(first + 3)).after(millis(50)).in_tx(&mut tx).await?;
        bus.send(Note(first + 4)).after(millis(50)).schedule_key(first).in_tx(&mut tx).await?;
        bus.send(Note(first + 5)).partition_key("one").in_tx(&mut tx).await?;
        bus.send_all([first + 6, first + 7].map(Note)).in_tx(&mut tx).await?;
        Ok::<_, BoxError>(tx)
    };

    send_from(100).await?.rollback().await?;
    drop(send_from(200).await?);
    let tx = send_from(0).await?;
    rig.told(0).await?;
    tx.commit().await?;

    assert_eq!(rig.told(8).await?, numbers(0..8));
    Ok(())
}
