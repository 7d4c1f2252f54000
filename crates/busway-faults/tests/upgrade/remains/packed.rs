use crate::support::*;

const ENDPOINT: &str = "packed";

pub(super) async fn leave(
    old: &Peer,
    site: &Site,
) -> Result<impl AsyncFnOnce(&Peer) -> Result<()>> {
    let mut jobs: Vec<_> = (0..100).map(|_| Job::new()).collect();
    jobs[7].script = Script::Stumble;
    let packer = old.build.spawn(Settings { packing: true, ..site.settings() })?;
    packer.tell(Order::SendAll(ENDPOINT.into(), jobs.clone())).await?;
    let entries = packer.count(ENDPOINT).await?;
    ensure!(entries < 10, "they took {entries} entries, and so were not packed");
    packer.kill().await?;

    Ok(async move |new: &Peer| {
        new.start(Spec::new(ENDPOINT, Kind::Plain)).await?;
        for job in &jobs {
            let attempt = new.receives(job).await?.attempt;
            let expected = if job.script == Script::Stumble { 2 } else { 1 };
            ensure!(attempt == expected, "{job:?} took {attempt} attempts");
        }
        Ok(())
    })
}
