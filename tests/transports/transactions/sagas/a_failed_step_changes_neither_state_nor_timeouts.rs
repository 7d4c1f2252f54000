use crate::transactions::prelude::*;
use crate::transactions::support::counter::*;

async fn spoil(_: Job, ctx: Context, mut counter: Saga<Counter>) -> Result<(), BoxError> {
    counter.0 = 100;
    counter.cancel_timeout("alarm");
    counter.set_timeout("other", millis(1), Alarm { key: 1, number: 100 })?;
    ctx.publish(News(100)).await?;
    Err("spoilt".into())
}

pub(crate) async fn run(rig: Rig) -> Verdict {
    let (bus, _worker) = rig.start(counters(&rig).handle(spoil.continues_saga(|_| 1))).await?;
    rig.ask(&bus, Open(1)).await?;
    rig.ask(&bus, Step(1, Action::SetAlarm(AN_HOUR, 100))).await?;

    assert!(rig.ask(&bus, Job(0)).await?.is_dead_of("spoilt"));

    assert_eq!(bus.admin().scheduled(10).await?.len(), 1);
    bus.send(Step(1, Action::Close)).await?;
    assert_eq!(rig.told(2).await?, [OPENED, 0]);
    Ok(())
}
