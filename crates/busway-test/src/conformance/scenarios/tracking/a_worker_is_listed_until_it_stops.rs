use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (admin, probe) = (rig.bus().await?.admin(), rig.probe());
    let worker = rig.start(inbox().handle(probe.succeeds::<Job>())).await?;
    let workers =
        eventually("its announcement", async || admin.workers().await, |all| all.len() == 1)
            .await?;
    assert!(workers[0].endpoints[0].types.contains("conformance.job"));
    assert_eq!(admin.status().await?[0].workers.as_ref().map(Vec::len), Some(1));

    worker.shutdown().await?;
    eventually("its leave", async || admin.workers().await, Vec::is_empty).await?;
    Ok(())
}
