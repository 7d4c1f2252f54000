use crate::support::*;

const ENDPOINT: &str = "lines";

/// One line waits behind a retry, and the other behind a job that is running when the service dies.
pub(super) async fn leave(old: &Peer) -> Result<impl AsyncFnOnce(&Peer) -> Result<()>> {
    let spec = Spec::new(ENDPOINT, Kind::Ordered).short_lived();
    old.start(spec.clone()).await?;
    let mut lines = Vec::new();
    for (key, head) in [(1, Script::LeaveRetrying(ACROSS)), (2, Script::LeaveRunning)] {
        let mut line = Vec::new();
        for job in [Job::that(head), Job::new(), Job::that(Script::Stumble), Job::new()] {
            line.push(old.send(job.under(key).to(ENDPOINT)).await?);
        }
        old.fails(&line[0]).await?;
        lines.push((key, line));
    }
    // Once this has run, all that came before it has moved into the store.
    old.completes(&old.send(Job::new().under(3).to(ENDPOINT)).await?).await?;

    Ok(async move |new: &Peer| {
        for (key, line) in &mut lines {
            line.push(new.send(Job::new().under(*key).to(ENDPOINT)).await?);
        }
        new.start(spec).await?;
        for (_, line) in &lines {
            check_order(new, line).await?;
        }
        Ok(())
    })
}

/// Waits for these jobs, none of which may begin before the one ahead has succeeded.
pub(super) async fn check_order(peer: &Peer, line: &[Job]) -> Result<()> {
    let mut ahead_ended = 0;
    for job in line {
        let run = peer.receives(job).await?;
        let kept_its_turn = peer.runs_of(job).iter().all(|run| run.span.start >= ahead_ended);
        ensure!(kept_its_turn, "{job:?} overtook the job ahead of it");
        ahead_ended = run.span.end;
    }
    Ok(())
}
