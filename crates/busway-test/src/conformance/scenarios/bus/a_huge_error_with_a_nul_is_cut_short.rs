use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let bus = rig.bus().await?;
    let verbose = async |_: Job| Err::<(), _>(format!("é\0{}", "語".repeat(350_000)));
    let worker = bus.start(inbox().retry(Ladder::new([millis(10)])).handle(verbose)).await?;

    bus.send(Job(1)).await?;

    let letter = one(dead_letters(&bus, INBOX, 1).await?);
    assert_eq!(letter.attempts(), 2);
    assert!(letter.error().starts_with('é') && letter.error().contains("語語語"));
    assert!(letter.error().len() <= 2048, "{} bytes were kept", letter.error().len());
    Ok(rig.finish(worker, 1).await?)
}
