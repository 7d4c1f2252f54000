use crate::transactions::prelude::*;
use crate::transactions::support::counter::*;

const ROUND: i32 = 40;

async fn pass_through(job: Job, mut counter: Saga<Counter>, ctx: Context) -> Result<(), BoxError> {
    counter.set_timeout("alarm", AN_HOUR, Alarm { key: job.0, number: 0 })?;
    Ok(ctx.send(Step(job.0, Action::Close)).await?)
}

pub(crate) async fn run(rig: Rig) -> Verdict {
    let inbox = counters(&rig).keep_marks(millis(100));
    let (bus, _worker) = rig.start(inbox.handle(pass_through.starts_saga(|job| job.0))).await?;
    let rows = async || {
        // The relay's own claim, which has an owner, lasts as long as the bus.
        let tables = ["marks WHERE owner IS NULL", "sagas", "waiting"];
        let tables = tables.map(|name| format!("SELECT FROM busway.{name}"));
        rig.count(&format!("({}) AS rows", tables.join(" UNION ALL "))).await
    };

    // Each job leaves two marks and a finished saga.
    for round in 0..5 {
        bus.send_all((round * ROUND..(round + 1) * ROUND).map(Job)).await?;
        rig.arrivals.at_least(((round + 1) * ROUND) as usize).await?;
        eventually("no more than a round's rows", &rows, |&rows| rows <= 3 * ROUND).await?;
    }

    eventually("empty tables", &rows, |&rows| rows == 0).await?;
    assert_eq!(rig.ends.all(), vec![End::Handled; 10 * ROUND as usize]);
    Ok(())
}
