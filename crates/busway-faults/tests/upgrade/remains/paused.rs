use crate::support::*;

const ENDPOINT: &str = "paused";

pub(super) async fn leave(old: &Peer) -> Result<impl AsyncFnOnce(&Peer) -> Result<()>> {
    old.start(Spec::new(ENDPOINT, Kind::Plain)).await?;
    old.stop(ENDPOINT).await?;
    old.tell(Order::SetPaused(ENDPOINT.into(), true)).await?;
    let job = old.send(Job::new().to(ENDPOINT)).await?;

    Ok(async move |new: &Peer| {
        new.start(Spec::new(ENDPOINT, Kind::Plain)).await?;
        let paused: Vec<String> = new.ask(Order::ListPaused).await?;
        ensure!(paused == [ENDPOINT], "the paused endpoints are {paused:?}");
        ensure!(new.runs_of(&job).is_empty(), "a job ran during the pause");
        new.tell(Order::SetPaused(ENDPOINT.into(), false)).await?;
        new.receives(&job).await.map(drop)
    })
}
