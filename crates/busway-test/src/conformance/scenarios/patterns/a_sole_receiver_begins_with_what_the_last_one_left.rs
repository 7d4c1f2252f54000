use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    queue.send_numbers(0..10).await?;
    let open = async || {
        let open = async || {
            queue
                .transport
                .receiver(INBOX, ReceiverOptions::new(AN_HOUR).with_access(Access::Exclusive))
                .await
        };
        loop {
            match open().await {
                Err(error) if error.kind() == BrokerErrorKind::Unavailable => {
                    sleep(millis(50)).await
                }
                opened => return opened.map(|receiver| Reader::new(receiver, 100)),
            }
        }
    };
    let first = open().await?;
    first.end(&first.take_one().await?, Outcome::Done).await?;
    first.take_up_to(4).await?;
    drop(first);

    let (second, mut taken) = (patiently("the queue to be free", open()).await??, Vec::new());
    while taken.len() < 9 {
        let batch = second.take_up_to(4).await?;
        second.end_all(&batch, Outcome::Done).await?;
        taken.extend(numbers(&batch));
    }

    assert_eq!(taken, Vec::from_iter(1..10));
    second.close().await?;
    Ok(queue.expect_empty().await?)
}
