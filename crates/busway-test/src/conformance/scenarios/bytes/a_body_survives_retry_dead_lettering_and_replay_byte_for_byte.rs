use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    let reader = queue.open().await?;
    let every_byte = Vec::from_iter(0..=u8::MAX);

    for body in [&every_byte[..], b"", br#"{ "z":1.0e0,"a":2 ,"a":3}"#] {
        rig.fixture.send_raw(INBOX, Some("foreign"), body).await?;
        reader.replace(&reader.take_one().await?, [retry(millis(20), &[])]).await?;
        reader.replace(&reader.take_one().await?, [dead(&[])]).await?;
        let mut cursor = queue.cursor().await?;
        let letters = cursor.next(1).await?;
        cursor.settle(&receipts(&letters), Remedy::Replay).await?;
        cursor.close().await?;

        let replayed = reader.take_one().await?;
        assert_eq!(replayed.envelope.body, body);
        reader.end(&replayed, Outcome::Done).await?;
    }
    Ok(())
}
