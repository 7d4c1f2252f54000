use crate::support::*;

on_each_broker!();

async fn scenario(stage: &Stage) -> Result<()> {
    // Each broker is paired with a store on another kind of server.
    let kind = if stage.broker == Broker::Pgmq { Broker::Redis } else { Broker::Pgmq };
    let store = Sandbox::on_shared(kind)?;
    let proxy = Proxy::to(&store.url()).await?;
    let settings = Settings { store: Some(proxy.url()), idempotent: true, ..stage.settings() };
    let (bus, mut worker) = (stage.bus().await?, stage.start(&settings).await?);
    let says = |what: &str| worker.journal.health().contains(what);

    proxy.cut_all();
    until("the relay shows in health", || says("the relay is failing")).await?;
    bus.send(Job::new(1)).await?;
    until("the endpoint shows in health", || says(&format!("{MAIN}: failing"))).await?;

    proxy.mend();
    until("the job is done", || worker.journal.has_done([1])).await?;
    until("the worker is healthy", || worker.journal.is_healthy()).await?;
    assert_eq!(stage.journal.highest_attempt(), Some(1));
    worker.stop().await
}
