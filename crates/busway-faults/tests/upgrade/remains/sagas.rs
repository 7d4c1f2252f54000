use crate::support::*;

const ENDPOINT: &str = "sagas";

const TIMES_OUT: u64 = 1;
const GOES_ON: u64 = 2;
const FINISHED: u64 = 3;

pub(super) async fn leave(old: &Peer) -> Result<impl AsyncFnOnce(&Peer) -> Result<()>> {
    old.start(Spec::new(ENDPOINT, Kind::Saga)).await?;
    let timeout = Job::that(Script::LeaveRetrying(ACROSS)).under(TIMES_OUT);
    let distant = Job::new().under(GOES_ON);
    step(old, Job::that(Script::Finish).under(FINISHED)).await?;
    let opening = step(old, setting(&distant, HOUR)).await?;
    let before_timeout = [
        step(old, Job::new().under(TIMES_OUT)).await?,
        step(old, setting(&timeout, ACROSS)).await?,
    ];
    old.stop(ENDPOINT).await?;
    ensure!(is_waiting(old, &distant).await?, "a timeout is not listed");

    Ok(async move |new: &Peer| {
        new.start(Spec::new(ENDPOINT, Kind::Saga)).await?;
        new.passes_over(&new.send(Job::new().under(FINISHED).to(ENDPOINT)).await?).await?;

        let sooner = Job::new().under(GOES_ON);
        let resetting = step(new, setting(&sooner, Duration::from_millis(100))).await?;
        let run = new.completes(&sooner).await?;
        ensure!(run.history == [opening, resetting], "a saga's state changed: {run:?}");
        ensure!(!is_waiting(new, &distant).await?, "a timeout that was replaced still waits");

        let run = new.completes(&timeout).await?;
        ensure!(run.history == before_timeout, "a saga's state changed: {run:?}");
        Ok(())
    })
}

fn setting(timeout: &Job, delay: Duration) -> Job {
    Job { key: timeout.key, ..Job::that(Script::SetTimeout(delay, Box::new(timeout.clone()))) }
}

async fn step(peer: &Peer, job: Job) -> Result<u64> {
    Ok(peer.receives(&peer.send(job.to(ENDPOINT)).await?).await?.job.number)
}

async fn is_waiting(peer: &Peer, timeout: &Job) -> Result<bool> {
    Ok(peer.scheduled().await?.values().any(|job| job.number == timeout.number))
}
