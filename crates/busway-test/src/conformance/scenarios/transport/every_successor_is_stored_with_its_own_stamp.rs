use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.subscriber(INBOX, &["heard"]).await?;
    let bystander = rig.subscriber("bystander", &["heard"]).await?;
    let sent = event("heard", 0);
    queue.send_batch(std::slice::from_ref(&sent)).await?;
    let reader = queue.open().await?;
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| [(header::HANDLER, name)]);

    let successors = [retry(millis(0), &a), dead(&b), retry(millis(100), &c), dead(&d)];
    reader.replace(&reader.take_one().await?, successors).await?;

    let retries = reader.take(2).await?;
    reader.end_all(&retries, Outcome::Done).await?;
    reader.close().await?;
    for (mut copies, stamps) in [(retries, [a, c]), (queue.dead_letters().await?, [b, d])] {
        copies.sort_by_key(|copy| copy.envelope.headers.get(header::HANDLER).map(str::to_owned));
        assert_eq!(copies.len(), 2);
        for (copy, stamp) in copies.iter().zip(stamps) {
            assert_same(&copy.envelope, &with_headers(sent.envelope.clone(), &stamp));
        }
    }
    assert_same(&one(bystander.drain().await?).envelope, &sent.envelope);
    Ok(queue.expect_only_dead(2).await?)
}
