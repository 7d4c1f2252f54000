use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    let reader = queue.open().await?;
    queue.send_numbers(0..1).await?;
    queue.send(Due::After(AN_HOUR), numbered(1)).await?;
    let _held = reader.take_one().await?;

    let began = Instant::now();
    let mut waits = 0;
    while began.elapsed() < millis(600) {
        assert!(reader.fetch(10).await?.is_empty());
        assert!(patiently("the poll", reader.wait(10, millis(200))).await??.is_empty());
        waits += 1;
    }

    // Three polls, and a late signal for each of the two sends.
    assert!(waits <= 5, "{waits} waits of 200 ms ended within 600 ms");
    Ok(())
}
