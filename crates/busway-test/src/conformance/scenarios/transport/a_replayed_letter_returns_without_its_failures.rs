use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    let kept = with_headers(numbered(1), &[(header::HANDLER, "mail"), ("tenant", "acme")]);
    let failures = Vec::from_iter(header::CLEARED_BY_REPLAY.iter().map(|&name| (name, "1")));
    queue.bury([numbered(0), with_headers(kept.clone(), &failures)]).await?;
    let reader = queue.open().await?;

    let replay_the_second = async {
        let mut cursor = rig.queue(INBOX).await?.cursor().await?;
        cursor.next(1).await?;
        let second = cursor.next(1).await?;
        cursor.settle(&receipts(&second), Remedy::Replay).await?;
        Ok(cursor.close().await?)
    };
    let (replayed, ()) = try_join!(reader.take_one(), replay_the_second)?;

    assert_same(&replayed.envelope, &kept);
    assert_eq!(replayed.redeliveries, 0);
    assert_eq!(numbers(&queue.dead_letters().await?), [0]);
    Ok(())
}
