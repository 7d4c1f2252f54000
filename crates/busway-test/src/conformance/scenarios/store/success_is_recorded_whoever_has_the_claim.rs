use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let (late, owner) = (rig.attempt().await?, rig.attempt().await?);
    owner.mark(Claim(AN_HOUR)).await?;

    assert_eq!(late.mark(Complete(AN_HOUR)).await?, Done);

    for attempt in [&owner, &late] {
        attempt.mark(Free).await?;
        assert_eq!(attempt.mark(Claim(AN_HOUR)).await?, Done);
    }
    Ok(())
}
