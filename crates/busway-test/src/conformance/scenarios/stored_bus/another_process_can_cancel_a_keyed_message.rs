use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (sender, canceller) = (rig.bus().await?, rig.bus().await?);
    sender.send(Job(1)).after(AN_HOUR).schedule_key("seat-1").await?;
    sender.publish(News(2)).after(AN_HOUR).schedule_key("seat-2").await?;

    assert!(canceller.cancel("seat-1").await?);

    assert!(!sender.cancel("seat-1").await?, "it was cancelled twice");
    assert!(!canceller.cancel("never-sent").await?);
    assert_eq!(one(sender.admin().scheduled(10).await?).key, "seat-2");
    Ok(())
}
