use crate::transactions::prelude::*;
use crate::transactions::support::counter::Counter;

const BUSY: i32 = 1;

async fn count(job: Job, mut counter: Saga<Counter>, gate: State<Gate>) -> Result<(), BoxError> {
    counter.0 += 1;
    if job.0 == BUSY { gate.pass().await } else { Ok(()) }
}

pub(crate) async fn run(rig: Rig) -> Verdict {
    let gate = Gate::new();
    let inbox = rig.inbox().state(gate.clone()).handle(count.starts_saga(|job| job.0));
    let (bus, _worker) = rig.start(inbox).await?;
    bus.send_all((0..100).map(|_| Job(BUSY))).await?;
    gate.arrivals.at_least(1).await?;

    assert_eq!(rig.ask(&bus, Job(2)).await?, End::Handled);
    assert_eq!(gate.arrivals.all().len(), 1);
    gate.open();

    assert_eq!(rig.ends.at_least(101).await?, vec![End::Handled; 101]);
    let sagas = bus.admin().sagas(None, 10).await?;
    assert!(sagas.iter().any(|saga| saga.record.contains(r#""state":100"#)), "{sagas:?}");
    Ok(())
}
