use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    let headers = [
        (header::TIME, "2031-05-06T07:08:09.123456Z"),
        (header::SOURCE, "billing"),
        (header::CORRELATION_ID, "the-first"),
        (header::CAUSATION_ID, "the-one-before"),
        (header::EXPIRY_TIME, "2001-01-01T00:00:00Z"),
        ("Tenant", "upper"),
        ("tenant", "lower"),
        ("empty", ""),
        ("digits", "007"),
        ("größe", "日本語 'quoted' \"twice\" \\ \n %s $1"),
    ];
    let sent = with_headers(numbered(1), &headers);

    queue.send(Due::Now, sent.clone()).await?;

    let delivery = rig.queue(INBOX).await?.open().await?.take_one().await?;
    assert_same(&delivery.envelope, &sent);
    assert_eq!(delivery.redeliveries, 0);
    Ok(())
}
