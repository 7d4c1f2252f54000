use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let reader = rig.queue(INBOX).await?.open().await?;
    let sender = rig.subscriber(INBOX, &["heard"]).await?;
    sender.send(Due::After(AN_HOUR / 2), numbered(9)).await?;

    for outgoing in [
        sender.addressed(Due::Now, numbered(0)),
        sender.addressed(Due::After(millis(100)), numbered(1)),
        event("heard", 2),
    ] {
        let send_meanwhile = async {
            sleep(millis(100)).await;
            sender.send_batch(std::slice::from_ref(&outgoing)).await
        };
        let (delivery, ()) = try_join!(reader.take_one(), send_meanwhile)?;
        assert_eq!(delivery.envelope, outgoing.envelope);
    }
    Ok(())
}
