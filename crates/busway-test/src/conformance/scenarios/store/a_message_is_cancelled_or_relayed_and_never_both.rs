use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let (list, relay) = (rig.list().await?, rig.list().await?.open().await?);
    let due = Due::After(millis(100));
    let adds = Vec::from_iter((0..100).map(|number| add_keyed(&number.to_string(), due, number)));
    list.change_all(&adds).await?;
    let ended = Log::new();

    let relay_all = async {
        while let Ok(taken) = relay.take_up_to(5).await {
            numbers(&taken).into_iter().for_each(|number| ended.push(number));
        }
    };
    let cancel_all = async {
        for number in (0..100).rev() {
            if list.change(cancel(&number.to_string())).await? {
                ended.push(number);
            }
            sleep(millis(2)).await;
        }
        ended.exactly(100).await
    };

    tokio::select! {
        () = relay_all => Err("the relay stopped")?,
        ended = cancel_all => assert_eq!(sorted(ended?), Vec::from_iter(0..100)),
    }
    Ok(())
}
