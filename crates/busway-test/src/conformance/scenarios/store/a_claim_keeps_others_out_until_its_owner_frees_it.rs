use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    let (owner, rival) = (rig.attempt().await?, rig.attempt().await?);

    assert_eq!(owner.mark(Claim(AN_HOUR)).await?, Claimed);
    assert_eq!(rival.mark(Claim(AN_HOUR)).await?, Busy);

    rival.mark(Free).await?;
    assert_eq!(rival.mark(Claim(AN_HOUR)).await?, Busy);

    owner.mark(Free).await?;
    assert_eq!(rival.mark(Claim(AN_HOUR)).await?, Claimed);
    Ok(())
}
