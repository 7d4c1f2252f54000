use crate::transactions::prelude::*;

async fn cancel(job: Job, ctx: Context, mut tx: Tx) -> Result<(), BoxError> {
    let won = ctx.cancel("hold").await?;
    write(&mut tx, won.into()).await?;
    if job.0 == 0 { Err(format!("won: {won}").into()) } else { Ok(()) }
}

pub(crate) async fn run(rig: Rig) -> Verdict {
    let (bus, _worker) = rig.start(rig.inbox().handle(cancel)).await?;
    bus.send(Note(1)).after(AN_HOUR).schedule_key("hold").await?;

    assert!(rig.ask(&bus, Job(0)).await?.is_dead_of("won: true"));
    assert_eq!(bus.admin().scheduled(10).await?.len(), 1);

    assert_eq!(rig.ask(&bus, Job(1)).await?, End::Handled);
    assert_eq!(rig.effects().await?, [1]);
    assert!(bus.admin().scheduled(10).await?.is_empty());

    assert_eq!(rig.ask(&bus, Job(2)).await?, End::Handled);
    assert_eq!(rig.effects().await?, [0, 1]);
    Ok(())
}
