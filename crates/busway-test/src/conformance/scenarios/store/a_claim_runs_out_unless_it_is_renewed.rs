use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let (owner, rival) = (rig.attempt().await?, rig.attempt().await?);
    owner.mark(Claim(millis(200))).await?;

    let renewed = rig.now();
    assert_eq!(owner.mark(Claim(millis(500))).await?, Claimed);

    let claim = async || rival.mark(Claim(AN_HOUR)).await;
    eventually("the claim to run out", claim, |state| *state == Claimed).await?;
    // A store may keep its times in whole milliseconds.
    assert_not_early(rig.now(), renewed + millis(499));
    assert_eq!(owner.mark(Claim(AN_HOUR)).await?, Busy);
    Ok(())
}
