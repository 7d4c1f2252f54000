use crate::support::*;

const ENDPOINT: &str = "retrying";

pub(super) async fn leave(old: &Peer) -> Result<impl AsyncFnOnce(&Peer) -> Result<()>> {
    old.start(Spec::new(ENDPOINT, Kind::Idempotent)).await?;
    let job = old.send(Job::that(Script::LeaveRetrying(ACROSS)).to(ENDPOINT)).await?;
    old.fails(&job).await?;
    old.stop(ENDPOINT).await?;
    let failure = old.runs_of(&job).pop().context("it never failed")?;

    Ok(async move |new: &Peer| {
        new.start(Spec::new(ENDPOINT, Kind::Idempotent)).await?;
        let run = new.receives(&job).await?;
        let goes_on = run.attempt == failure.attempt + 1 && run.due.is_some();
        ensure!(goes_on, "{failure:?} was followed by {run:?}");
        run.check_repeats(&failure)
    })
}
