use crate::transactions::prelude::*;
use crate::transactions::support::counter::{Action, Counter, OPENED, Open, Step};

async fn open(_: Open, ctx: Context, counter: Saga<Counter>) -> Result<(), BoxError> {
    assert!(counter.is_new() && counter.0 == 0);
    Ok(ctx.publish(News(OPENED)).await?)
}

async fn finish<M>(_: M, mut counter: Saga<Counter>) {
    counter.0 += 1;
    counter.finish();
}

async fn refund(job: Job, ctx: Context) -> Result<(), busway::Error> {
    ctx.publish(News(job.0)).await
}

pub(crate) async fn run(rig: Rig) -> Verdict {
    let inbox = (rig.inbox())
        .handle(open.starts_saga(|open| open.0).restart_late())
        .handle(finish::<Step>.skip_late().continues_saga(|step| step.0))
        .handle(finish::<Job>.continues_saga(|job| job.0).on_late(refund));
    let (bus, _worker) = rig.start(inbox).await?;
    rig.ask(&bus, Open(7)).await?;
    bus.send(Job(7)).header(header::ID, "in time").await?;
    rig.ends.at_least(2).await?;

    // Only a true duplicate is not late, and a late message is handled once.
    for id in ["in time", "late", "late"] {
        let before = rig.ends.all().len();
        bus.send(Job(7)).header(header::ID, id).await?;
        rig.ends.at_least(before + 1).await?;
    }
    assert_eq!(rig.ends.all()[2..], [End::Duplicate, End::Handled, End::Duplicate]);
    assert_eq!(rig.ask(&bus, Step(7, Action::Add)).await?, End::Skipped);
    assert_eq!(rig.ask(&bus, Open(7)).await?, End::Handled);

    assert_eq!(rig.told(3).await?, [OPENED, OPENED, 7]);
    assert_eq!(bus.admin().sagas(None, 10).await?.len(), 1);
    Ok(())
}
