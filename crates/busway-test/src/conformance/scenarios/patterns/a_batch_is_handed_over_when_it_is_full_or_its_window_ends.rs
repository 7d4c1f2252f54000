use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, sizes) = (rig.bus().await?, Log::<usize>::new());
    let measure = async |jobs: Batch<Job>, State(sizes): State<Log<usize>>| sizes.push(jobs.len());
    let tidy =
        async |chores: Batch<Chore>, State(sizes): State<Log<usize>>| sizes.push(chores.len());
    let endpoint = inbox().state(sizes.clone());
    let worker = bus
        .start(endpoint.handle(measure.batch(100, AN_HOUR)).handle(tidy.batch(100, QUIET)))
        .await?;

    bus.send_all((0..300).map(Job)).await?;
    assert_eq!(sizes.at_least(3).await?, [100; 3]);
    let sent = Instant::now();
    bus.send(Chore(1)).await?;

    assert_eq!(sizes.at_least(4).await?[3], 1);
    assert!(sent.elapsed() >= QUIET);
    Ok(rig.finish(worker, 0).await?)
}
