use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    let sent = with_headers(numbered(0), &[("tenant", "acme")]);
    queue.send(Due::Now, sent.clone()).await?;
    let reader = queue.open().await?;
    let mut delivery = reader.take_one().await?;

    // The same wait twice takes the same way through the broker twice.
    for (attempts, after) in [("1", 0), ("2", 150_500), ("3", 150_500)] {
        let (stamp, after) = ([(header::ATTEMPTS, attempts)], Duration::from_micros(after));
        let due = rig.now() + after;
        reader.replace(&delivery, [retry(after, &stamp)]).await?;

        delivery = reader.take_one().await?;
        assert_not_early(rig.now(), due);
        assert_same(&delivery.envelope, &with_headers(sent.clone(), &stamp));
        assert_eq!(delivery.redeliveries, 0);
    }

    reader.end(&delivery, Outcome::Done).await?;
    reader.close().await?;
    Ok(queue.expect_empty().await?)
}
