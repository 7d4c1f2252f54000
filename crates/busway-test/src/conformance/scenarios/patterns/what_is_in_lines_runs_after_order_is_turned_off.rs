use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, ordered, plain) = (rig.bus().await?, rig.probe(), rig.probe());
    let patient = || inbox().retry(Ladder::new([millis(100); 600]));
    let worker = rig.start(patient().ordered().handle(ordered.fails::<Job>())).await?;
    bus.send_all((0..10).map(Job)).partition_key("one").await?;
    bus.send(Job(10)).partition_key("another").await?;
    ordered.until(|calls| in_turn(calls).contains(&10)).await?;
    worker.shutdown().await?;

    let worker = rig.start(patient().handle(plain.succeeds::<Job>())).await?;

    let distinct = |calls: &[Call]| BTreeSet::from_iter(in_turn(calls)).len();
    plain.until(|calls| distinct(calls) == 11).await?;
    let depth = async || bus.admin().depth(INBOX).await;
    eventually("empty lines", depth, |it| it.ready + it.in_flight.unwrap_or(0) == 0).await?;
    Ok(worker.shutdown().await?)
}
