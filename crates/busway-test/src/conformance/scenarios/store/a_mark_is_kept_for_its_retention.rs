use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let (first, second) = (rig.attempt().await?, rig.attempt().await?);
    first.mark(Claim(AN_HOUR)).await?;

    let completed = rig.now();
    first.mark(Complete(millis(300))).await?;

    let claim = async || second.mark(Claim(AN_HOUR)).await;
    assert_eq!(eventually("the mark to run out", claim, |state| *state != Done).await?, Claimed);
    // A store may keep its times in whole milliseconds.
    assert_not_early(rig.now(), completed + millis(299));
    Ok(())
}
