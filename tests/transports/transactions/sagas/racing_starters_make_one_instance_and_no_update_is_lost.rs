use crate::transactions::prelude::*;
use crate::transactions::support::counter::*;

pub(crate) async fn run(rig: Rig) -> Verdict {
    let workers = try_join_all((0..4).map(|_| rig.start(counters(&rig).concurrency(4)))).await?;
    let bus = &workers[0].0;

    bus.send_all((0..50).map(|_| Open(1))).await?;
    rig.ends.at_least(50).await?;
    bus.send_all((0..100).map(|_| Step(1, Action::Add))).await?;
    assert_eq!(rig.ends.at_least(150).await?, vec![End::Handled; 150]);
    assert_eq!(bus.admin().sagas(None, 10).await?.len(), 1);

    bus.send(Step(1, Action::Close)).await?;
    assert_eq!(rig.told(2).await?, [OPENED, 100]);
    Ok(())
}
