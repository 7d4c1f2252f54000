use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let child =
        async |Job(number)| if number % 500 == 0 { Err(busway::permanent("no")) } else { Ok(()) };
    let endpoint = || inbox().handle(child).handle(probe.succeeds::<Chore>());
    let (first, second) = (rig.start(endpoint()).await?, rig.start(endpoint()).await?);

    bus.send_all((0..1100).map(Job)).then(Chore(1)).await?;

    let children = probe.exactly(1).await?[0].ctx.children();
    assert_eq!(children.map(|it| (it.total, it.failed)), Some((1100, 3)));
    first.shutdown().await?;
    rig.finish(second, 3).await?;
    Ok(())
}
