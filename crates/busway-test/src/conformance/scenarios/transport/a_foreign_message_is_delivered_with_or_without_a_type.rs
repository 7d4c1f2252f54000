use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    rig.fixture.send_raw(INBOX, Some("foreign"), b"1").await?;
    rig.fixture.send_raw(INBOX, None, b"2").await?;

    let reader = queue.open().await?;
    let taken = reader.take(2).await?;
    let (typed, untyped) = (&taken[0].envelope, &taken[1].envelope);
    assert_eq!((typed.message_type(), &*typed.body), (Some("foreign"), &b"1"[..]));
    assert_eq!((untyped.message_type(), &*untyped.body), (None, &b"2"[..]));
    assert!(typed.id().is_none() || typed.id() != untyped.id(), "two messages share an id");

    reader.replace(&taken[0], [retry(millis(0), &[])]).await?;
    assert_same(&reader.take_one().await?.envelope, typed);
    Ok(())
}
