use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe, done) = (rig.bus().await?, rig.probe(), Log::new());
    let ordered = || {
        let done = done.clone();
        let handler = probe.handler::<Job, _>(move |call| {
            let done = done.clone();
            async move {
                sleep(millis(u64::from(call.number % 3))).await;
                call.fail_until_attempt(if call.number % 25 == 3 { 2 } else { 1 })?;
                done.push(call.number);
                Ok(())
            }
        });
        inbox().ordered().retry(Ladder::new([millis(30)])).handle(handler)
    };
    let (first, second) = (rig.start(ordered()).await?, rig.start(ordered()).await?);

    let send = |key: u32| bus.send_all((0..50).map(move |n| Job(key * 100 + n))).partition_key(key);
    try_join_all((0..4).map(|key| send(key).into_future())).await?;

    let done = done.exactly(200).await?;
    for key in 0..4 {
        let of_key = Vec::from_iter(done.iter().copied().filter(|number| number / 100 == key));
        assert_eq!(of_key, Vec::from_iter(key * 100..key * 100 + 50));
    }
    first.shutdown().await?;
    Ok(rig.finish(second, 0).await?)
}
