use crate::transactions::prelude::*;

/// The server has the connections for one of these at a time.
static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

pub(crate) async fn run(rig: Rig) -> Verdict {
    let _turn = TURN.lock().await;
    let ((bus, _worker), pool) = (rig.start(rig.inbox()).await?, rig.pool(200)?);
    let send = async |number| {
        let mut tx = pool.begin().await?;
        bus.send(Note(number)).in_tx(&mut tx).await?;
        Ok::<_, BoxError>(tx)
    };

    let mut open = try_join_all((0..200).map(send)).await?;
    let first = open.remove(0);
    try_join_all(open.into_iter().map(|tx| tx.commit())).await?;
    assert_eq!(rig.told(199).await?, numbers(1..200));

    first.commit().await?;
    assert_eq!(rig.told(200).await?, numbers(0..200));
    pool.close().await;
    Ok(())
}
