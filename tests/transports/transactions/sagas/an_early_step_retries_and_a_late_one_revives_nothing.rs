use crate::transactions::prelude::*;
use crate::transactions::support::counter::*;

pub(crate) async fn run(rig: Rig) -> Verdict {
    let (bus, _worker) = rig.start(counters(&rig).retry(Ladder::new([millis(200); 100]))).await?;

    let early = rig.ask(&bus, Step(1, Action::Add)).await?;
    assert!(matches!(&early, End::Retried(why) if why.contains("no instance")), "{early:?}");
    assert!(bus.admin().sagas(None, 10).await?.is_empty());
    bus.send(Open(1)).await?;
    rig.ends.until(|ends| ends.iter().filter(|end| **end == End::Handled).count() == 2).await?;
    assert_eq!(rig.ask(&bus, Step(1, Action::Close)).await?, End::Handled);

    assert!(rig.ask(&bus, Open(1)).await?.is_dead_of("already finished"));
    assert!(rig.ask(&bus, Step(1, Action::Close)).await?.is_dead_of("already finished"));
    let letters = async || bus.admin().dead_letters(INBOX).list().await;
    let letters = eventually("the late messages", letters, |all| all.len() == 2).await?;
    assert!(letters.iter().all(|letter| letter.reason() == busway::DeadReason::Late));
    assert_eq!(rig.told(2).await?, [OPENED, 1]);
    assert!(bus.admin().sagas(None, 10).await?.is_empty());
    Ok(())
}
