use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    let mut batch = [0, 1, 2].map(|number| queue.addressed(Due::Now, numbered(number)));
    batch[1].destination = Destination::Queue("absent".into());

    let answers = queue.transport.send(&batch, None).await;

    let mut stored = numbers(&queue.drain().await?);
    stored.extend(numbers(&rig.queue("absent").await?.drain().await?));
    for (number, answer) in (0..).zip(answers) {
        assert_eq!(stored.contains(&number), answer.is_ok(), "{number} was answered {answer:?}");
        if let Err(error) = answer {
            assert_eq!((number, error.kind()), (1, BrokerErrorKind::Missing), "{error}");
        }
    }
    Ok(())
}
