use crate::support::*;

const ENDPOINT: &str = "outbox";

/// No other bus may be running, or it would relay these.
pub(super) async fn leave(
    build: Build,
    site: &Site,
) -> Result<impl AsyncFnOnce(&Peer) -> Result<()>> {
    let line: Vec<_> = (0..5).map(|_| Job::new().under(1)).collect();
    let loose = [Job::new().to(ENDPOINT), Job::new().to(ENDPOINT).after(ACROSS / 2)];
    let posts = line.iter().map(|job| job.to(ENDPOINT)).chain(loose.clone()).collect();
    let clerk = build.spawn(site.settings())?;
    clerk.tell(Order::Commit(posts)).await?;
    clerk.kill().await?;

    Ok(async move |new: &Peer| {
        new.start(Spec::new(ENDPOINT, Kind::Ordered)).await?;
        for post in &loose {
            new.receives(&post.job).await?;
        }
        super::lines::check_order(new, &line).await
    })
}
