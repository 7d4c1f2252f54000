use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let (list, relay) = (rig.list().await?, rig.list().await?.open().await?);
    list.change(add_keyed("far", Due::After(MAX_DELAY), 9)).await?;
    let delay = Duration::from_micros(100_900);

    for number in 0..4 {
        let add_meanwhile = async {
            sleep(millis(50)).await;
            let now = rig.now();
            let (change, due) = match number {
                0 => (add(Due::Now, 0), now),
                1 => (add(Due::After(delay), 1), now + delay),
                2 => (add_keyed("after", Due::After(delay), 2), now + delay),
                _ => (add_keyed("at", Due::At(now + delay), 3), now + delay),
            };
            list.change(change).await.map(|_| due)
        };
        let (taken, due) = try_join!(relay.take(1), add_meanwhile)?;
        assert_not_early(rig.now(), due);
        assert_eq!(numbers(&taken), [number]);
    }
    Ok(())
}
