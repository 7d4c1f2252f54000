use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let failing = inbox().handle(probe.fails::<Job>()).handle(probe.fails::<Chore>());
    let worker = bus.start(failing.retry(Ladder::none())).await?;
    bus.send_all((0..40).map(Job)).await?;
    bus.send_all((0..2).map(Chore)).await?;
    let all = dead_letters(&bus, INBOX, 42).await?;
    let letters = || bus.admin().dead_letters(INBOX);

    assert_eq!(one(letters().id(all[41].id()).list().await?).envelope(), all[41].envelope());
    assert_eq!(letters().message_type(Chore::NAME).list().await?.len(), 2);
    assert_eq!(letters().error_contains("number 1 ").list().await?.len(), 2);
    assert_eq!(one(letters().limit(1).list().await?).id(), all[0].id());

    assert_eq!(letters().message_type(Job::NAME).limit(35).purge().await?, 35);
    assert_eq!(letters().message_type(Job::NAME).list().await?.len(), 5);
    assert_eq!(letters().purge().await?, 7);
    assert_eq!(probe.all().len(), 42);
    Ok(rig.finish(worker, 0).await?)
}
