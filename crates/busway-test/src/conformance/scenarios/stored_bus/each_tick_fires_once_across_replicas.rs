use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let probe = rig.probe();
    let replica = |_| {
        let often = inbox().recurring("often", Schedule::every(millis(200)), Job(0));
        let by_cron = often.recurring("by-cron", Schedule::cron("* * * * * *", "UTC"), Job(1));
        rig.start(by_cron.handle(probe.succeeds::<Job>()))
    };

    let _replicas = try_join_all((0..3).map(replica)).await?;

    let calls = probe.until(|calls| calls.len() > 6 && handled(calls).ends_with(&[1, 1])).await?;
    let mut fired = BTreeSet::new();
    for call in calls {
        let tick = call.time(header::TIME)?;
        assert_not_early(call.at, tick);
        assert!(fired.insert((call.number, tick)), "{tick:?} fired twice");
    }
    Ok(())
}
