//! Each kind of thing that a service leaves in its broker and store, one to a file.
//!
//! A file's `leave` has the outgoing service store the thing, and returns the check that the
//! incoming service then makes of it.

mod dead;
mod delayed;
mod events;
mod keyed;
mod lines;
mod marks;
mod outbox;
mod packed;
mod paused;
mod queued;
mod retrying;
mod running;
mod sagas;
mod suspects;
mod ticks;

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, join_all, try_join_all};

use crate::support::*;

type Leaving<'a> = LocalBoxFuture<'a, Result<Check<'a>>>;
type Check<'a> = Box<dyn FnOnce(&'a Peer) -> LocalBoxFuture<'a, Result<()>> + 'a>;

/// Has one build leave everything at once and die, and the other take over.
pub(crate) async fn hand_over(site: &Site, from: Build, to: Build) -> Result<()> {
    let old = &from.spawn(Settings { is_outgoing: true, ..site.settings() })?;
    let new = &to.spawn(site.settings())?;
    let lasting = [
        named("queued messages", queued::leave(old)),
        named("packed messages", packed::leave(old, site)),
        named("dead letters", dead::leave(old)),
        named("running messages", running::leave(old, site)),
        named("a suspect", suspects::leave(from, site)),
        named("marks", marks::leave(old, site)),
        named("ticks", ticks::leave(old)),
        named("a pause", paused::leave(old)),
    ];
    let mut checks = try_join_all(lasting).await?;

    // These come last, so that their waits are still running when the service dies.
    let mut passing = vec![
        named("delayed messages", delayed::leave(old)),
        named("retries", retrying::leave(old)),
        named("events", events::leave(old)),
        named("keyed messages", keyed::leave(old)),
        named("lines", lines::leave(old)),
    ];
    passing.extend(site.runs(Kind::Saga).then(|| named("sagas", sagas::leave(old))));
    checks.extend(try_join_all(passing).await?);
    old.kill().await?;
    if site.runs(Kind::Transactional) {
        checks.push(named("the outbox", outbox::leave(from, site)).await?);
    }

    let results = join_all(checks.into_iter().map(|check| check(new))).await;
    let failures: Vec<_> = results.into_iter().filter_map(Result::err).collect();
    let failures: Vec<_> = failures.iter().map(|error| format!("{error:#}")).collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

fn named<'a>(
    what: &'static str,
    leaving: impl Future<Output = Result<impl AsyncFnOnce(&Peer) -> Result<()> + 'a>> + 'a,
) -> Leaving<'a> {
    Box::pin(async move {
        let check = leaving.await.with_context(|| format!("cannot leave {what}"))?;
        let explain = move |result: Result<()>| result.context(format!("cannot take over {what}"));
        Ok(Box::new(move |new| check(new).map(explain).boxed_local()) as Check<'a>)
    })
}
