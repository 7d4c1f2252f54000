use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    queue.send_numbers(0..2).await?;
    let reader = queue.open().await?;
    let held = reader.take(2).await?;

    let meanwhile = patiently("calls beside a wait", async {
        sleep(millis(100)).await;
        assert_eq!(reader.renew(&receipts(&held)).await?, []);
        reader.end(&held[0], Outcome::Done).await?;
        reader.replace(&held[1], [retry(millis(50), &[])]).await
    });
    let (retried, ()) = try_join!(reader.take(1), async { meanwhile.await? })?;

    assert_eq!(numbers(&retried), [1]);
    Ok(())
}
