use crate::support::*;

const ENDPOINT: &str = "delayed";

pub(super) async fn leave(old: &Peer) -> Result<impl AsyncFnOnce(&Peer) -> Result<()>> {
    let distant = old.send(Job::new().to(ENDPOINT).after(HOUR)).await?;
    let mut jobs = Vec::new();
    // On RabbitMQ these are in different levels of the cascade, and have others still to pass.
    for share in [0.01, 0.3, 0.6, 1.0, 1.25] {
        jobs.push(old.send(Job::new().to(ENDPOINT).after(ACROSS.mul_f64(share))).await?);
    }

    Ok(async move |new: &Peer| {
        new.start(Spec::new(ENDPOINT, Kind::Plain)).await?;
        for job in &jobs {
            new.receives(job).await?;
        }
        ensure!(new.runs_of(&distant).is_empty(), "a job ran an hour early");
        Ok(())
    })
}
