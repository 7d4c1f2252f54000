use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    rig.queue(INBOX).await?;
    rig.fixture.send_raw(INBOX, None, b"1").await?;
    rig.fixture.send_raw(INBOX, Some("unheard.of"), b"2").await?;
    rig.fixture.send_raw(INBOX, Some(Job::NAME), b"[3]").await?;

    let reader = inbox().retry(Ladder::new([millis(10)])).handle(probe.succeeds::<Job>());
    let worker = bus.start(reader).await?;

    let mut letters = dead_letters(&bus, INBOX, 3).await?;
    letters.sort_by_key(|letter| letter.envelope().body.clone());
    let fates = letters.iter().map(|one| (&*one.envelope().body, one.reason(), one.attempts() > 1));
    assert_eq!(
        Vec::from_iter(fates),
        [
            (&b"1"[..], DeadReason::Malformed, false),
            (b"2", DeadReason::Unhandled, true),
            (b"[3]", DeadReason::WrongShape, true),
        ]
    );
    assert!(probe.all().is_empty());
    Ok(rig.finish(worker, 3).await?)
}
