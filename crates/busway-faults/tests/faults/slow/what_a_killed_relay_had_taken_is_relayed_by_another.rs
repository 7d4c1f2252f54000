use busway::store::{List, Peek, Setup};

use crate::support::*;

on_each_broker!();

async fn scenario(stage: &Stage) -> Result<()> {
    stage.add_store()?;
    let (proxy, direct) = (stage.proxy().await?, stage.settings());
    let store_url = direct.store.clone().unwrap_or(direct.url.clone());
    let through_proxy =
        Settings { url: proxy.url(), store: Some(store_url.clone()), ..direct.clone() };
    let mut relay = stage.start(&through_proxy).await?;
    // It can still take messages from the store, but can no longer give them to the broker.
    proxy.stall_all();

    let bus = stage.bus().await?;
    let schedule =
        |number| bus.send(Job::due_in(secs(3), number)).after(secs(3)).schedule_key(number);
    futures_util::future::try_join_all((0..300).map(|n| schedule(n).into_future())).await?;
    // Every bus relays, and this one must leave it to the process.
    drop(bus);

    let store = busway::open_store(&store_url).await?;
    let broker = busway::open_transport(&direct.url).await?.prepare(Setup::Verify).await?;
    let list = List::Timed(broker.name?);
    let waiting = async || anyhow::Ok(store.peek(&list, Peek::first(1000)).await?.len());
    assert_eq!(waiting().await?, 300);
    poll(secs(30), "the relay has taken all", async || Ok(waiting().await? == 0)).await?;
    relay.kill().await?;
    drop(proxy);
    assert_eq!(stage.bus().await?.admin().depth(MAIN).await?.ready, 0);

    let heir = stage.start(&direct).await?;
    until("all have arrived", || heir.journal.has_done(0..300)).await?;
    assert_eq!(heir.journal.early(), []);
    Ok(())
}
