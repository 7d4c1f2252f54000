use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let reader = rig.queue(INBOX).await?.open().await?;
    let sender = rig.queue(INBOX).await?;

    for (number, due) in [(0, Due::Now), (1, Due::After(millis(50))), (2, Due::Now)] {
        assert!(reader.fetch(10).await?.is_empty());
        sender.send(due, numbered(number)).await?;
        sleep(millis(100)).await;

        let mut taken = patiently("the wait to end", reader.wait(10, AN_HOUR)).await??;
        if taken.is_empty() {
            taken = reader.take(1).await?;
        }
        assert_eq!(numbers(&taken), [number]);
    }
    Ok(())
}
