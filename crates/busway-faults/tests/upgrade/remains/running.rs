use crate::support::*;

/// The service dies while it holds these under a lease, a claim and an open transaction.
pub(super) async fn leave(
    old: &Peer,
    site: &Site,
) -> Result<impl AsyncFnOnce(&Peer) -> Result<()>> {
    let kinds = [Kind::Plain, Kind::Idempotent, Kind::Transactional];
    let mut held = Vec::new();
    for (name, kind) in site.endpoints("running", &kinds) {
        old.start(Spec::new(&name, kind).short_lived()).await?;
        let job = old.send(Job::that(Script::LeaveRunning).to(&name)).await?;
        held.push((kind, old.fails(&job).await?));
    }

    Ok(async move |new: &Peer| {
        for (kind, cut_short) in &held {
            new.start(Spec::new(&cut_short.endpoint, *kind).short_lived()).await?;
        }
        for (_, cut_short) in &held {
            let run = new.receives(&cut_short.job).await?;
            run.check_repeats(cut_short)?;
            ensure!(run.attempt == 1, "a crash cost an attempt: {run:?}");
        }
        Ok(())
    })
}
