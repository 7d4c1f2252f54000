use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let identity = rig.transport().await?.prepare(Setup::Create).await?.name?;

    assert_eq!(rig.transport().await?.prepare(Setup::Create).await?.name?, identity);
    assert_ne!(
        rig.another_broker().await?.transport().await?.prepare(Setup::Create).await?.name?,
        identity
    );
    Ok(())
}
