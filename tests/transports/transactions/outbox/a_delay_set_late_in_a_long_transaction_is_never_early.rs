use crate::transactions::prelude::*;

const DELAY: std::time::Duration = millis(500);

async fn send_late(_: Job, ctx: Context, _tx: Tx, gate: State<Gate>) -> Result<(), BoxError> {
    gate.pass().await?;
    Ok(ctx.send(Note(0)).after(DELAY).await?)
}

pub(crate) async fn run(rig: Rig) -> Verdict {
    let gate = Gate::new();
    let (bus, _worker) = rig.start(rig.inbox().state(gate.clone()).handle(send_late)).await?;
    bus.send(Job(0)).await?;
    let mut tx = rig.begin().await?;
    gate.arrivals.at_least(1).await?;
    sleep(DELAY).await;

    let due = SystemTime::now() + DELAY;
    gate.open();
    bus.send(Note(1)).after(DELAY).in_tx(&mut tx).await?;
    bus.publish(News(2)).after(DELAY).in_tx(&mut tx).await?;
    bus.send(Note(3)).after(DELAY).schedule_key("late").in_tx(&mut tx).await?;
    tx.commit().await?;

    for (_, came) in rig.arrivals.at_least(4).await? {
        assert_not_early(came, due);
    }
    Ok(())
}
