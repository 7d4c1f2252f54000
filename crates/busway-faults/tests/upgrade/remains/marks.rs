use crate::support::*;

const UNMARKED: &str = "marks-plain";

pub(super) async fn leave(
    old: &Peer,
    site: &Site,
) -> Result<impl AsyncFnOnce(&Peer) -> Result<()>> {
    let kinds = [Kind::Plain, Kind::Idempotent, Kind::Ordered, Kind::Transactional];
    let endpoints = site.endpoints("marks", &kinds);
    let mut repeats = Vec::new();
    for (name, kind) in &endpoints {
        old.start(Spec::new(name, *kind)).await?;
        let by_key = Post { idempotency_key: Some("order-7".into()), ..Job::new().to(name) };
        old.receives(&old.send(by_key.clone()).await?).await?;
        repeats.push(by_key);
        if *kind != Kind::Plain {
            repeats.push(complete(old, Job::new().under(1).to(name)).await?);
        }
    }
    // With no mark a repeat runs. What it sends must then be known downstream for a repeat too.
    let sent = Job::new();
    let sender = Job::that(Script::Forward(Box::new(sent.clone())));
    let unmarked = complete(old, sender.to(UNMARKED)).await?;
    let first = old.completes(&sent).await?;
    for (name, _) in &endpoints {
        old.stop(name).await?;
    }

    Ok(async move |new: &Peer| {
        for (name, kind) in &endpoints {
            new.start(Spec::new(name, *kind)).await?;
        }
        for repeat in repeats {
            let how = new.passes_over(&new.send(repeat).await?).await?;
            ensure!(how == Unhandled::Duplicate, "a duplicate ended as {how:?}");
        }
        new.send(unmarked).await?;
        new.completes(&sent).await?.check_repeats(&first)
    })
}

/// Sends a job and sees it through, and gives back the way to send it again under its id.
async fn complete(peer: &Peer, post: Post) -> Result<Post> {
    let run = peer.receives(&peer.send(post.clone()).await?).await?;
    Ok(Post { id: Some(run.id), ..post })
}
