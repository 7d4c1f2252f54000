use crate::support::*;

const ENDPOINT: &str = "suspects";

/// The job is held through enough crashes to be suspected of them, and too few to be condemned.
pub(super) async fn leave(
    build: Build,
    site: &Site,
) -> Result<impl AsyncFnOnce(&Peer) -> Result<()>> {
    let spec = Spec { lease: Duration::from_secs(2), ..Spec::new(ENDPOINT, Kind::Plain) };
    let job = Job::that(Script::LeaveRunning);
    for crash in 0..3 {
        let victim = build.spawn(Settings { is_outgoing: true, ..site.settings() })?;
        victim.start(spec.clone()).await?;
        if crash == 0 {
            victim.send(job.to(ENDPOINT)).await?;
        }
        victim.fails(&job).await?;
        victim.kill().await?;
    }

    Ok(async move |new: &Peer| {
        new.start(spec).await?;
        let run = new.receives(&job).await?;
        ensure!(run.attempt == 1, "a crash cost an attempt: {run:?}");
        Ok(())
    })
}
