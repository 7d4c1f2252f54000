use crate::support::*;

const ENDPOINT: &str = "events";

pub(super) async fn leave(old: &Peer) -> Result<impl AsyncFnOnce(&Peer) -> Result<()>> {
    old.start(Spec::new(ENDPOINT, Kind::Subscriber)).await?;
    let half_done = [Script::LeaveDead, Script::LeaveRetrying(ACROSS)].map(Job::that);
    for job in &half_done {
        old.tell(Order::Publish(job.clone(), None)).await?;
        old.completes(job).await?;
        old.fails(job).await?;
    }
    old.stop(ENDPOINT).await?;
    let (queued, delayed) = (Job::new(), Job::new().due_in(ACROSS));
    old.tell(Order::Publish(queued.clone(), None)).await?;
    old.tell(Order::Publish(delayed.clone(), Some(ACROSS))).await?;

    Ok(async move |new: &Peer| {
        // Only the subscription that was left behind can lead this one to the endpoint.
        let fresh = Job::new();
        new.tell(Order::Publish(fresh.clone(), None)).await?;
        new.start(Spec::new(ENDPOINT, Kind::Subscriber)).await?;
        new.ask::<usize>(Order::Replay(ENDPOINT.into())).await?;
        for job in [&queued, &delayed, &fresh] {
            new.receives(job).await?;
            for handler in ["default", "second"] {
                new.reports(job, |run| run.handler == handler).await?;
            }
        }
        for job in &half_done {
            new.receives(job).await?;
            let runs = new.runs_of(job);
            let is_owed = |run: &Run| run.handler == "second";
            ensure!(runs.iter().all(is_owed), "a handler that had succeeded ran again: {runs:?}");
        }
        Ok(())
    })
}
