use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.packing_bus().await?, rig.probe());
    bus.send_all((0..64).map(Job)).header("tenant", "a\"b").await?;
    rig.queue(INBOX).await?.expect_depth(1, 0, 0, 0).await?;
    let handler = probe.handler::<Job, _>(async |call| match call.number {
        3 => call.fail_until_attempt(2),
        5 => Err(busway::permanent("never")),
        7 => call.wait_at_the_gate().await,
        _ => Ok(()),
    });
    let endpoint = inbox().lease(secs(2)).retry(Ladder::new([millis(20)])).handle(handler);
    let worker = rig.start(endpoint).await?;

    let letter = one(dead_letters(&bus, INBOX, 1).await?);
    sleep(secs(3)).await;
    probe.open_the_gate();

    let calls = probe.exactly(65).await?;
    assert_eq!(handled(&calls), sorted((0..64).chain([3])));
    assert_eq!(BTreeSet::from_iter(calls.iter().map(|call| call.ctx.id())).len(), 64);
    assert!(calls.iter().all(|call| call.ctx.headers().get("tenant") == Some("a\"b")));
    assert_eq!(
        (letter.error(), letter.attempts(), &*letter.envelope().body),
        ("never", 1, &b"5"[..])
    );
    Ok(rig.finish(worker, 1).await?)
}
