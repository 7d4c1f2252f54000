use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let failing = inbox().retry(Ladder::new([millis(10)])).handle(probe.fails::<Job>());
    let _worker = bus.start(failing).await?;

    bus.send(Job(1)).header("X-Tenant", "Åse & Søn").partition_key("seat 7").await?;
    dead_letters(&bus, INBOX, 1).await?;
    bus.admin().dead_letters(INBOX).replay().await?;

    for Call { ctx, .. } in probe.at_least(3).await? {
        assert_eq!(ctx.headers().get("X-Tenant"), Some("Åse & Søn"));
        assert_eq!(ctx.headers().get(header::PARTITION_KEY), Some("seat 7"));
    }
    Ok(())
}
