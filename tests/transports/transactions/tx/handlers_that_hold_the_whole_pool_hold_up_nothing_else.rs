use crate::transactions::prelude::*;

async fn hold(job: Job, mut tx: Tx, gate: State<Gate>) -> Result<(), BoxError> {
    write(&mut tx, job.0).await?;
    gate.pass().await
}

pub(crate) async fn run(rig: Rig) -> Verdict {
    let (bus, gate, lease) = (rig.bus_on_pool(&rig.pool(4)?).await?, Gate::new(), secs(2));
    let inbox = rig.inbox().concurrency(64).lease(lease).state(gate.clone()).handle(hold);
    let _worker = bus.start(inbox).await?;
    bus.send_all((0..60).map(Job)).await?;
    gate.arrivals.at_least(4).await?;

    bus.send(Note(1)).await?;
    bus.send(Note(2)).after(lease + millis(200)).schedule_key("past the lease").await?;
    rig.arrivals.at_least(2).await?;
    assert_eq!(gate.arrivals.all().len(), 4);
    gate.open();

    // A lease that had lapsed would have brought its message back.
    assert_eq!(rig.ends.exactly(60).await?, vec![End::Handled; 60]);
    assert_eq!(gate.arrivals.all().len(), 60);
    assert_eq!(rig.effects().await?, numbers(0..60));
    Ok(())
}
