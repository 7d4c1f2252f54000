use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    let mut sent = numbered(1);
    sent.body = format!("\"{}\"", "b".repeat(MAX_BODY_BYTES - 2)).into();
    sent.headers.set("padding", "h".repeat(MAX_HEADER_BYTES - sent.headers.size() - 7));

    queue.send(Due::Now, sent.clone()).await?;
    let reader = queue.open().await?;
    let delivery = reader.take_one().await?;
    assert_same(&delivery.envelope, &sent);

    let stamp = [(header::ERROR, "too big to handle")];
    reader.replace(&delivery, [dead(&stamp)]).await?;
    assert_same(&one(queue.dead_letters().await?).envelope, &with_headers(sent, &stamp));
    Ok(())
}
