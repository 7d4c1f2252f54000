use crate::support::*;

const ENDPOINT: &str = "keyed";

pub(super) async fn leave(old: &Peer) -> Result<impl AsyncFnOnce(&Peer) -> Result<()>> {
    let kept = schedule(old, "kept", ACROSS).await?;
    let cancelled = schedule(old, "cancelled", HOUR).await?;
    let replaced = schedule(old, "replaced", HOUR).await?;

    Ok(async move |new: &Peer| {
        let listed = new.scheduled().await?;
        for (key, job) in [("cancelled", &cancelled), ("replaced", &replaced)] {
            ensure!(listed.get(key) == Some(job), "{job:?} is not among {listed:?}");
        }
        let was_waiting: bool = new.ask(Order::Cancel("cancelled".into())).await?;
        ensure!(was_waiting, "there was nothing to cancel");
        let replacement = schedule(new, "replaced", Duration::from_millis(100)).await?;
        new.start(Spec::new(ENDPOINT, Kind::Plain)).await?;
        new.receives(&kept).await?;
        new.receives(&replacement).await?;
        let listed = new.scheduled().await?;
        let is_gone = |job| !listed.values().any(|it| it == job) && new.runs_of(job).is_empty();
        ensure!(is_gone(&cancelled) && is_gone(&replaced), "one was not called off: {listed:?}");
        Ok(())
    })
}

async fn schedule(peer: &Peer, key: &str, delay: Duration) -> Result<Job> {
    peer.send(Post { schedule_key: Some(key.into()), ..Job::new().to(ENDPOINT).after(delay) }).await
}
