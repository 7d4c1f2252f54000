use crate::transactions::prelude::*;

pub(crate) async fn run(rig: Rig) -> Verdict {
    let inbox = || rig.inbox().handle(write_and_tell);
    let ((bus, _first), _second) = (rig.start(inbox()).await?, rig.start(inbox()).await?);

    let copy = |job| bus.send(Job(job)).header(header::ID, format!("job-{job}")).into_future();
    try_join_all((0..60).map(|sent| copy(sent / 3))).await?;

    rig.ends.at_least(60).await?;
    assert_eq!((rig.ended(&End::Handled), rig.ended(&End::Duplicate)), (20, 40));
    assert_eq!(rig.effects().await?, numbers(0..20));
    assert_eq!(rig.told(20).await?, numbers(0..20));
    Ok(())
}
