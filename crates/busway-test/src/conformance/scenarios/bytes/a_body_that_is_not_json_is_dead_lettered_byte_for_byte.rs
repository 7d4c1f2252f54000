use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let worker = bus.start(inbox().handle(probe.succeeds::<Job>())).await?;
    let bodies: [&[u8]; 3] = [b"", b"{\"cut\": ", b"\xff\xfe\0"];

    for body in bodies {
        rig.fixture.send_raw(INBOX, Some(Job::NAME), body).await?;
    }
    bus.send(Job(1)).await?;

    let letters = dead_letters(&bus, INBOX, 3).await?;
    assert_eq!(sorted(letters.iter().map(|letter| &*letter.envelope().body)), bodies);
    assert!(letters.iter().all(|letter| letter.reason() == DeadReason::Malformed));
    assert_eq!(handled(&probe.at_least(1).await?), [1]);
    Ok(rig.finish(worker, 3).await?)
}
