use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    assert_eq!(queue.expect_depth(0, 0, 0, 0).await?.oldest_ready, None);

    queue.bury([numbered(0)]).await?;
    queue.send(Due::After(AN_HOUR), numbered(1)).await?;
    let sent = rig.now();
    queue.send_numbers(2..6).await?;
    sleep(millis(100)).await;
    if let Some(age) = queue.expect_depth(4, 0, 1, 1).await?.oldest_ready {
        // A broker may keep its times in whole milliseconds.
        let possible = millis(98)..=rig.now().duration_since(sent)? + millis(2);
        assert!(possible.contains(&age), "{age:?} is not within {possible:?}");
    }

    let reader = queue.open().await?;
    let held = reader.take(4).await?;
    reader.replace(&held[0], [retry(AN_HOUR, &[])]).await?;
    assert_eq!(queue.expect_depth(0, 3, 2, 1).await?.oldest_ready, None);
    Ok(())
}
