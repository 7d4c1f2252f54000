use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    queue.send_numbers(0..5).await?;
    let reader = queue.open().await?;
    let held = reader.take(5).await?;
    let settle = |nth: usize, outcome| Settlement::new(held[nth].receipt.clone(), outcome);
    let done = [settle(0, Outcome::Done)];
    let others = [
        settle(1, Outcome::Release),
        settle(2, replace(&held[2], [retry(millis(0), &[])])),
        settle(3, replace(&held[3], [dead(&[])])),
    ];

    reader.settle(&done).await?;
    reader.settle(&others).await?;
    let mut still_held = reader.take(2).await?;
    reader.settle(&done).await?;
    reader.settle(&others).await?;

    assert_eq!(sorted(numbers(&still_held)), [1, 2]);
    reader.expect_nothing_for(QUIET).await?;
    still_held.push(held[4].clone());
    assert_eq!(reader.renew(&receipts(&still_held)).await?, []);
    reader.end_all(&still_held, Outcome::Done).await?;
    reader.close().await?;
    Ok(queue.expect_only_dead(1).await?)
}
