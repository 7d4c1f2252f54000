use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    try_join_all((0..4).map(|_| rig.store())).await?;

    rig.fixture.connect_store().await?.prepare(Setup::Verify).await?;
    assert_eq!(rig.attempt().await?.mark(Claim(AN_HOUR)).await?, Claimed);
    Ok(())
}
