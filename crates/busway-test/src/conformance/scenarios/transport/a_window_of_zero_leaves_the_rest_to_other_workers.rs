use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    queue.send_numbers(0..5).await?;
    let stopping = queue.open().await?;
    let held = stopping.take(1).await?;

    stopping.set_window(0);

    let rest = rig.queue(INBOX).await?.open().await?.take(4).await?;
    assert_eq!(sorted(numbers(&rest)), [1, 2, 3, 4]);
    assert!(rest.iter().all(|delivery| delivery.redeliveries == 0), "{rest:?}");
    assert_eq!(stopping.renew(&receipts(&held)).await?, []);
    Ok(())
}
