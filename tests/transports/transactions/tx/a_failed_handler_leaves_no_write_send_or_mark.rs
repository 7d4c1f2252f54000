use crate::transactions::prelude::*;

async fn fail(job: Job, ctx: Context, mut tx: Tx, mended: State<Gate>) -> Result<(), BoxError> {
    write(&mut tx, job.0).await?;
    ctx.publish(News(job.0)).await?;
    ctx.send(Note(job.0)).after(AN_HOUR).schedule_key(job.0).await?;
    match job.0 {
        _ if mended.is_open() => Ok(()),
        1 => Err("an error".into()),
        _ => panic!("a panic"),
    }
}

pub(crate) async fn run(rig: Rig) -> Verdict {
    let mended = Gate::new();
    let (bus, _worker) = rig.start(rig.inbox().state(mended.clone()).handle(fail)).await?;

    assert!(rig.ask(&bus, Job(1)).await?.is_dead_of("an error"));
    assert!(rig.ask(&bus, Job(2)).await?.is_dead_of("a panic"));

    rig.told(0).await?;
    assert_eq!(rig.count("effects").await?, 0);
    assert!(bus.admin().scheduled(10).await?.is_empty());

    // A mark would make a duplicate of the replay.
    mended.open();
    let letters = || bus.admin().dead_letters(INBOX);
    eventually("the dead letters", async || letters().list().await, |all| all.len() == 2).await?;
    letters().replay().await?;
    assert_eq!(rig.told(2).await?, [1, 2]);
    assert_eq!(rig.effects().await?, [1, 2]);
    assert_eq!(bus.admin().scheduled(10).await?.len(), 2);
    Ok(())
}
