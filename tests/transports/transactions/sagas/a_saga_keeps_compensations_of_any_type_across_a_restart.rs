use crate::transactions::prelude::*;

#[derive(Default, Serialize, Deserialize)]
struct Trip {
    undo: Vec<Box<dyn AnyCommand>>,
}

impl SagaState for Trip {
    const NAME: &str = "trip";
}

#[derive(Serialize, Deserialize, Command)]
#[message(name = "trip.refund", to = "inbox")]
struct Refund {
    cents: i32,
}

async fn book_or_undo(_: Job, ctx: Context, mut trip: Saga<Trip>) -> Result<(), busway::Error> {
    if trip.is_new() {
        trip.undo = vec![Box::new(Note(1)), Box::new(Refund { cents: 2 })];
        return Ok(());
    }
    trip.finish();
    ctx.send_all(std::mem::take(&mut trip.undo)).await
}

pub(crate) async fn run(rig: Rig) -> Verdict {
    let refund = async |refund: Refund, ctx: Context| ctx.publish(News(refund.cents)).await;
    let inbox = || rig.inbox().handle(book_or_undo.starts_saga(|job| job.0)).handle(refund);
    let (bus, worker) = rig.start(inbox()).await?;
    assert_eq!(rig.ask(&bus, Job(1)).await?, End::Handled);
    worker.shutdown().await?;

    let _restarted = bus.start(inbox()).await?;
    bus.send(Job(1)).await?;

    assert_eq!(rig.told(2).await?, [1, 2]);
    Ok(())
}
