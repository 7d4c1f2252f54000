use crate::transactions::prelude::*;
use crate::transactions::support::counter::*;

pub(crate) async fn run(rig: Rig) -> Verdict {
    let (bus, _worker) = rig.start(counters(&rig)).await?;
    for key in 1..=3 {
        rig.ask(&bus, Open(key)).await?;
        rig.ask(&bus, Step(key, Action::SetAlarm(AN_HOUR, 100))).await?;
    }
    assert_eq!(bus.admin().scheduled(10).await?.len(), 3);

    rig.ask(&bus, Step(1, Action::CancelAlarm)).await?;
    rig.ask(&bus, Step(2, Action::Close)).await?;
    assert_eq!(bus.admin().scheduled(10).await?.len(), 1);
    rig.ask(&bus, Step(3, Action::SetAlarm(millis(50), 7))).await?;

    assert_eq!(rig.told(5).await?, [OPENED, OPENED, OPENED, 0, 7]);
    assert!(bus.admin().scheduled(10).await?.is_empty());
    Ok(())
}
