use crate::support::*;

const ENDPOINT: &str = "declined";

pub(super) async fn leave(old: &Peer) -> Result<impl AsyncFnOnce(&Peer) -> Result<()>> {
    old.start(Spec::new(ENDPOINT, Kind::Idempotent)).await?;
    let mut failures = Vec::new();
    for _ in 0..3 {
        let job = old.send(Job::that(Script::LeaveDead).to(ENDPOINT)).await?;
        failures.push(old.fails(&job).await?);
    }
    old.stop(ENDPOINT).await?;
    let letters = list(old).await?;
    ensure!(letters.len() == failures.len(), "the dead letters are {letters:?}");

    Ok(async move |new: &Peer| {
        let found = list(new).await?;
        ensure!(found == letters, "{letters:?} are listed as {found:?}");
        new.start(Spec::new(ENDPOINT, Kind::Idempotent)).await?;
        let replayed: usize = new.ask(Order::Replay(ENDPOINT.into())).await?;
        ensure!(replayed == letters.len(), "{replayed} of {} were replayed", letters.len());
        for failure in &failures {
            let run = new.receives(&failure.job).await?;
            run.check_repeats(failure)?;
            ensure!(run.attempt == 1, "a replay did not get a fresh ladder: {run:?}");
        }
        Ok(())
    })
}

async fn list(peer: &Peer) -> Result<Vec<Letter>> {
    peer.ask(Order::ListDead(ENDPOINT.into())).await
}
