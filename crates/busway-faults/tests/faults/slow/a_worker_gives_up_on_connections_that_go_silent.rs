use busway::Error;

use crate::support::*;

on_each_broker!();

async fn scenario(stage: &Stage) -> Result<()> {
    let proxy = stage.proxy().await?;
    let settings = Settings { url: proxy.url(), holds: true, poll: secs(1), ..stage.settings() };
    let mut worker = stage.start(&Settings { lease: secs(3), ..settings }).await?;
    let bus = busway::connect(proxy.url()).await?;
    bus.send(Job::new(1)).await?;
    until("the handler runs", || worker.journal.jobs(Held) == [1]).await?;

    proxy.stall_all();
    let sent = tokio::time::timeout(secs(15), bus.send(Job::new(2))).await?;
    assert!(matches!(sent, Err(Error::SendUnknown(_) | Error::NotSent(_))), "{sent:?}");
    until("the handler is cancelled", || worker.journal.jobs(Cancelled) == [1]).await?;
    until("health shows it", || worker.journal.health().contains("failing")).await?;

    // New connections work from here on, and those that were opened so far stay silent for good.
    proxy.stall();
    for number in 1..=4 {
        worker.order(Order::End(number, Ending::Proceed)).await?;
    }
    stage.bus().await?.send(Job::that(Script::Fail(1), 3)).await?;
    let is_sent = async || Ok(bus.send(Job::new(4)).await.is_ok());
    poll(secs(30), "the sender has reconnected", is_sent).await?;
    within(secs(60), "the worker has reconnected", || worker.journal.has_done([1, 3, 4])).await?;
    until("the worker is healthy", || worker.journal.is_healthy()).await
}
