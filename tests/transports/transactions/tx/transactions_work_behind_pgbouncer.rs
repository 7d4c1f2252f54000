use crate::transactions::prelude::*;
use crate::transactions::support::counter::*;

pub(crate) async fn run(rig: Rig) -> Verdict {
    let (bus, _worker) = rig.start(counters(&rig).handle(write_and_tell)).await?;

    let mut tx = rig.begin().await?;
    bus.send(Job(1000)).in_tx(&mut tx).await?;
    tx.rollback().await?;
    // More transactions than backends, so that each backend sees each statement twice.
    for job in (0..20).chain(0..20) {
        let mut tx = rig.begin().await?;
        bus.send(Job(job)).idempotency_key(job).in_tx(&mut tx).await?;
        bus.send(Note(1000)).after(AN_HOUR).schedule_key("hold").in_tx(&mut tx).await?;
        assert!(bus.cancel("hold").in_tx(&mut tx).await?);
        tx.commit().await?;
    }
    bus.send_all((20..100).map(Job)).await?;

    rig.ends.at_least(120).await?;
    assert_eq!((rig.ended(&End::Handled), rig.ended(&End::Duplicate)), (100, 20));
    assert_eq!(rig.effects().await?, numbers(0..100));

    assert_eq!(rig.ask(&bus, Open(1)).await?, End::Handled);
    bus.send(Step(1, Action::SetAlarm(millis(50), 100))).await?;
    assert_eq!(rig.told(102).await?, numbers(OPENED..101));
    Ok(())
}
