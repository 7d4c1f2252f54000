use crate::transactions::prelude::*;

async fn hold(_: Job, _: Tx, gate: State<Gate>) -> Result<(), BoxError> {
    gate.pass().await
}

pub(crate) async fn run(rig: Rig) -> Verdict {
    let (bus, gate) = (rig.bus().await?, Gate::new());
    let slow = Endpoint::new("slow").state(gate.clone()).handle(hold);
    let _worker = bus.start([slow, rig.inbox().handle(write_and_tell)]).await?;
    bus.send_all((0..30).map(Job)).to("slow").await?;
    gate.arrivals.at_least(2).await?;
    sleep(QUIET).await;

    bus.send(Job(77)).await?;

    assert_eq!(rig.told(1).await?, [77]);
    assert_eq!(rig.ends.all(), [End::Handled]);
    gate.open();
    Ok(rig.ends.at_least(31).await.map(drop)?)
}
