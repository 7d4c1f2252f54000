use busway::MemoryTransport;
use busway::postgres::PostgresStore;

use crate::transactions::prelude::*;

pub(crate) async fn run(rig: Rig) -> Verdict {
    let pool = rig.pool(4)?;
    let run_of = async |transport| {
        Bus::builder(transport).store(PostgresStore::from_pool(pool.clone())).await
    };
    let first = run_of(busway::open_transport("memory:").await?).await?;
    first.send(Note(1)).after(millis(100)).schedule_key("a command").await?;
    first.publish(News(2)).after(millis(100)).schedule_key("an event").await?;
    first.send(Note(3)).after(AN_HOUR).schedule_key("later").await?;
    drop(first);

    // Neither another program nor a run that has no worker yet may take them.
    let stranger = run_of(std::sync::Arc::new(MemoryTransport::named("another"))).await?;
    let _strangers_worker = stranger.start(Endpoint::new(INBOX).handle(async |_: Note| ())).await?;
    let second = run_of(busway::open_transport("memory:").await?).await?;
    sleep(QUIET).await;
    let _worker = second.start(rig.inbox()).await?;

    assert_eq!(rig.told(2).await?, [1, 2]);
    assert!(!stranger.cancel("later").await? && second.cancel("later").await?);
    Ok(())
}
