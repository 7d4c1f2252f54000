use crate::pgmq::Database;
use crate::transactions::prelude::*;

pub(crate) async fn run(rig: Rig) -> Verdict {
    let (bus, _worker) = rig.start(rig.inbox()).await?;
    let url = rig.fixtures.create::<Database>().await?.url();
    let elsewhere = sqlx::PgPool::connect_lazy(&url)?;
    let errors = async || {
        let begin = || elsewhere.begin();
        let sent = bus.send(Note(1)).in_tx(&mut begin().await?).await.err();
        let keyed = bus.send(Note(2)).schedule_key("k").in_tx(&mut begin().await?).await.err();
        let cancelled = bus.cancel("k").in_tx(&mut begin().await?).await.err();
        Ok::<_, BoxError>([sent, keyed, cancelled].map(|error| format!("{error:?}")))
    };

    let when_empty = errors().await?;
    // Another bus's tables would take the rows, and nobody would relay them.
    let other = busway::connect(&url).await?;
    other.send(Note(0)).await?;
    let when_in_use = errors().await?;

    for error in when_empty.iter().chain(&when_in_use) {
        assert!(error.contains("another database"), "{error}");
    }
    rig.told(0).await?;
    Ok(())
}
