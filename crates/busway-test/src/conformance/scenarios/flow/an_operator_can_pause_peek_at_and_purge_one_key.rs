use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let worker =
        rig.start(inbox().handle(probe.succeeds::<Job>().fair_by(|job| job.0 / 10))).await?;
    let admin = bus.admin();
    try_join!(admin.set_key_paused(INBOX, "1", true), admin.set_key_paused(INBOX, "2", true))?;
    bus.send_all([10, 11, 12, 20, 21, 30].map(Job)).await?;

    assert_eq!(handled(&probe.exactly(1).await?), [30]);
    let keys = async || {
        let keys = admin.keys(INBOX, 10).await?;
        Ok::<_, BoxError>(Vec::from_iter(
            keys.iter().map(|it| format!("{}: {}", it.waiting, it.reason)),
        ))
    };
    eventually("both keys", keys, |keys| keys == &["3: 1 is paused", "2: 2 is paused"]).await?;
    assert_eq!(admin.peek_key(INBOX, "1", 2).await?.len(), 2);

    // A message that is on its way from one line to another is purged by the next call.
    let mut purged = 0;
    let purge = async || {
        purged += admin.purge_key(INBOX, "1").await?;
        Ok::<_, BoxError>(purged)
    };
    eventually("the purge", purge, |purged| *purged == 3).await?;
    try_join!(admin.set_key_paused(INBOX, "1", false), admin.set_key_paused(INBOX, "2", false))?;
    assert_eq!(handled(&probe.exactly(3).await?), [20, 21, 30]);
    rig.finish(worker, 0).await?;
    Ok(())
}
