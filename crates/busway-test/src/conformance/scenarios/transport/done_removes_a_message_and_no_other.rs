use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    queue.send_numbers(0..5).await?;
    let reader = queue.open().await?;
    let held = reader.take(5).await?;

    reader.end_all(&[held[4].clone(), held[1].clone(), held[2].clone()], Outcome::Done).await?;
    reader.end_all(&[held[0].clone(), held[3].clone()], Outcome::Release).await?;
    reader.close().await?;

    assert_eq!(sorted(numbers(&queue.drain().await?)), [0, 3]);
    Ok(queue.expect_empty().await?)
}
