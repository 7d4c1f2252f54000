use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let list = rig.list().await?;
    let relay = list.open().await?;
    let stamp = [(header::ERROR, "refused")];
    for number in 0..2 {
        list.change(add(Due::Now, number)).await?;
        let (held, due) = (relay.take_one().await?, rig.now() + millis(50));
        relay.replace(&held, [retry(millis(50), &[(header::ATTEMPTS, "1")])]).await?;
        let retried = relay.take_one().await?;
        assert_not_early(rig.now(), due);
        relay.replace(&retried, [dead(&stamp)]).await?;
    }

    let mut parked = list.parked().await?;
    let first = parked.next(1).await?;
    assert_eq!(first[0].envelope.headers.get(header::ERROR), Some("refused"));
    parked.settle(&receipts(&first), Remedy::Remove).await?;
    let second = parked.next(1).await?;
    parked.settle(&receipts(&second), Remedy::Replay).await?;
    parked.close().await?;

    assert_same(&relay.take_one().await?.envelope, &numbered(1));
    assert!(read_to_end(list.parked().await?).await?.is_empty());
    Ok(())
}
