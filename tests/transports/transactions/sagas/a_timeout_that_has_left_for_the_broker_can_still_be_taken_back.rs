use crate::transactions::prelude::*;
use crate::transactions::support::counter::*;

pub(crate) async fn run(rig: Rig) -> Verdict {
    let gate = Gate::new();
    let (bus, _worker) = rig.start(counters_with_alarms_held_at(&rig, &gate)).await?;
    for key in 1..=4 {
        rig.ask(&bus, Open(key)).await?;
        rig.ask(&bus, Step(key, Action::SetAlarm(millis(1), key))).await?;
    }
    gate.arrivals.at_least(4).await?;

    rig.ask(&bus, Step(1, Action::CancelAlarm)).await?;
    rig.ask(&bus, Step(2, Action::SetAlarm(AN_HOUR, 100))).await?;
    rig.ask(&bus, Step(3, Action::Close)).await?;
    gate.open();

    rig.ends.at_least(15).await?;
    assert_eq!(rig.ended(&End::Skipped), 3);
    assert_eq!(rig.told(6).await?, [OPENED, OPENED, OPENED, OPENED, 0, 4]);
    assert_eq!(bus.admin().sagas(None, 10).await?.len(), 3);
    assert_eq!(bus.admin().scheduled(10).await?.len(), 1);
    Ok(())
}
