use crate::support::*;

const ENDPOINT: &str = "queued";

pub(super) async fn leave(old: &Peer) -> Result<impl AsyncFnOnce(&Peer) -> Result<()>> {
    let mut jobs: Vec<_> = (0..20).map(|_| Job::new()).collect();
    jobs.push(Job { text: "large ".repeat(50_000), ..Job::new() });
    old.tell(Order::SendAll(ENDPOINT.into(), jobs.clone())).await?;

    Ok(async move |new: &Peer| {
        let count = new.count(ENDPOINT).await?;
        ensure!(count == jobs.len() as u64, "{count} of {} are counted", jobs.len());
        new.start(Spec::new(ENDPOINT, Kind::Plain)).await?;
        for job in &jobs {
            new.receives(job).await?;
        }
        Ok(())
    })
}
