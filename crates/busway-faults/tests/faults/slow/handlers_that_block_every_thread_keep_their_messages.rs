use std::sync::mpsc;

use busway::Endpoint;

use crate::support::*;

on_each_broker!();

/// Longer than several leases, than the deadline of a call, and than RabbitMQ's heartbeats allow.
const BLOCKED_FOR: Duration = secs(35);

async fn scenario(stage: &Stage) -> Result<()> {
    let (bus, settings) = (stage.bus().await?, Settings { lease: secs(3), ..stage.settings() });
    let (url, lease, (starts, started)) = (settings.url.clone(), settings.lease, mpsc::channel());
    let stop = tokio_util::sync::CancellationToken::new();
    let stopped = stop.clone();
    let blocked = std::thread::spawn(move || {
        let block = async move |job: Job| {
            let _ = starts.send(job.number);
            std::thread::sleep(BLOCKED_FOR);
        };
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let bus = busway_faults::connect(&url, None).await?;
            let worker = bus.start(Endpoint::new(MAIN).lease(lease).handle(block)).await?;
            anyhow::Ok(worker.run_until(stopped.cancelled()).await?)
        })
    });
    bus.send(Job::new(1)).await?;
    until("the handler blocks", || started.try_recv() == Ok(1)).await?;

    let mut rival = stage.start(&settings).await?;
    tokio::time::sleep(BLOCKED_FOR + secs(5)).await;
    stop.cancel();
    until("the worker has stopped", || blocked.is_finished()).await?;
    blocked.join().expect("the worker's thread panicked")?;

    stage.drained(&bus).await?;
    assert_eq!((started.try_iter().count(), rival.journal.highest_attempt()), (0, None));
    rival.stop().await
}
