use crate::transactions::prelude::*;
use crate::transactions::support::counter::*;

pub(crate) async fn run(rig: Rig) -> Verdict {
    let (bus, _worker) = rig.start(counters(&rig)).await?;
    rig.ask(&bus, Open(1)).await?;

    let action = |place| if place == 10 { Action::Close } else { Action::Add };
    bus.send_all((0..31).map(|place| Step(1, action(place)))).await?;

    rig.ends.at_least(32).await?;
    let counted = rig.ended(&End::Handled) - 2;
    let late = rig.ends.all().iter().filter(|end| end.is_dead_of("already finished")).count();
    assert_eq!(counted + late, 30);
    assert_eq!(rig.told(2).await?, [OPENED, counted as i32]);
    assert!(bus.admin().sagas(None, 10).await?.is_empty());
    Ok(())
}
