use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let identity = rig.transport().await?.identity().await?;

    assert_eq!(rig.transport().await?.identity().await?, identity);
    assert_ne!(rig.another_broker().await?.transport().await?.identity().await?, identity);
    Ok(())
}
