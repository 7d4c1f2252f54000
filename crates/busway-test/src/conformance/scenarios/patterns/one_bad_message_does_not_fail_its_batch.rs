use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let handle = async |jobs: Batch<Job>| {
        let mut results = Vec::<Result<(), BoxError>>::new();
        for (Job(number), ctx) in jobs.with_contexts() {
            assert_ne!(number, 13, "this one takes its whole batch down");
            let sent = ctx.publish(News(number)).await.map_err(BoxError::from);
            results.push(if number % 10 == 7 { Err("unlucky".into()) } else { sent });
        }
        results
    };
    let endpoint = inbox().retry(Ladder::none()).handle(probe.succeeds::<News>());
    let worker = bus.start(endpoint.handle(handle.batch(10, QUIET))).await?;

    bus.send_all((0..20).map(Job)).await?;

    let good = (0..20).filter(|number| ![7, 13, 17].contains(number));
    assert_eq!(handled(&probe.exactly(17).await?), Vec::from_iter(good));
    let letters = dead_letters(&bus, INBOX, 3).await?;
    assert_eq!(
        sorted(letters.iter().map(|letter| letter.envelope().body.clone())),
        ["13", "17", "7"]
    );
    Ok(rig.finish(worker, 3).await?)
}
