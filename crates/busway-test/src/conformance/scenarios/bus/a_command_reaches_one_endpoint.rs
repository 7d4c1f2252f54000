use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, here, there) = (rig.bus().await?, rig.probe(), rig.probe());
    let worker = rig.start(inbox().handle(here.succeeds::<Job>())).await?;
    let _other = rig.start(endpoint("other").handle(there.succeeds::<Job>())).await?;

    bus.send(Job(1)).await?;
    bus.send(Job(2)).to("other").await?;

    let (here, there) = try_join!(here.exactly(1), there.exactly(1))?;
    assert_eq!((handled(&here), handled(&there)), (vec![1], vec![2]));
    Ok(rig.finish(worker, 0).await?)
}
