use crate::support::*;

on_each_broker!();

async fn scenario(stage: &Stage) -> Result<()> {
    const OUTAGE: Duration = secs(60);
    let (server, proxy, bus) = (stage.server()?, stage.proxy().await?, stage.bus().await?);
    let mut worker = stage.start(&Settings { url: proxy.url(), ..stage.settings() }).await?;

    bus.send_all((0..200).map(|number| Job::that(Script::Work(500), number))).await?;
    server.pause_for(secs(2)).await?;
    bus.send(Job::new(200)).await?;
    until("the worker has carried on", || worker.journal.has_done(0..=200)).await?;

    server.kill().await?;
    until("health shows it", || worker.journal.health().contains("failing")).await?;
    let connections_before = proxy.arrivals();
    worker.order(Order::ReportCpu).await?;
    tokio::time::sleep(OUTAGE).await;
    worker.order(Order::ReportCpu).await?;
    let connections = proxy.arrivals() - connections_before;
    assert!(connections < 10 * OUTAGE.as_secs(), "it tried {connections} times to connect");

    server.restart().await?;
    until("the worker is healthy", || worker.journal.is_healthy()).await?;
    bus.send(Job::that(Script::Fail(1), 201)).await?;
    until("the worker has resumed", || worker.journal.has_done([201])).await?;

    let cpu = worker.journal.pick(|record| match *record {
        Record::Cpu(used) => Some(used),
        _ => None,
    });
    assert!(cpu[1] - cpu[0] < OUTAGE / 30, "it used {:?} of processor time", cpu[1] - cpu[0]);
    assert!(worker.journal.log().lines().count() < 100, "it flooded its log");
    Ok(())
}
