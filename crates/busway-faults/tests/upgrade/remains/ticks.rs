use crate::support::*;

/// Only a stored tick tells a worker that it has one to catch up on, or none to repeat.
pub(super) async fn leave(old: &Peer) -> Result<impl AsyncFnOnce(&Peer) -> Result<()>> {
    let missed = start_ahead_of_a_tick(old, "ticks-missed", false).await?;
    let fired = start_ahead_of_a_tick(old, "ticks-fired", true).await?;
    old.completes(tick_of(&fired)).await?;
    old.stop(&fired.name).await?;

    Ok(async move |new: &Peer| {
        let has_passed = async || Ok((tick_of(&missed).not_before < Some(now())).then_some(()));
        until("the tick has passed", has_passed).await?;
        new.start(fired.clone()).await?;
        new.start(missed.clone()).await?;
        new.completes(tick_of(&missed)).await?;
        // A repeat of the other would have been stored first.
        new.stop(&fired.name).await?;
        let repeats = new.runs_of(tick_of(&fired)).len() as u64 + new.count(&fired.name).await?;
        ensure!(repeats == 0, "a tick that had fired came again");
        Ok(())
    })
}

/// Starts an endpoint whose schedule ticks in a moment, and then not for years. If the machine is
/// so busy that the moment passes first, it tries again with a longer one.
async fn start_ahead_of_a_tick(peer: &Peer, name: &str, stays: bool) -> Result<Spec> {
    const TICKS_SINCE_1970: u64 = 16;
    for seconds in [1, 2, 4, 8, 16, 32] {
        let interval = (now() / 1000 + seconds * 1000) / TICKS_SINCE_1970;
        let tick = interval * TICKS_SINCE_1970 * 1000;
        let job = Job { not_before: Some(tick), ..Job::new() };
        let recurring = vec![(job, Duration::from_millis(interval))];
        let spec = Spec { recurring, ..Spec::new(&format!("{name}-{seconds}"), Kind::Plain) };
        peer.start(spec.clone()).await?;
        if !stays {
            peer.stop(&spec.name).await?;
        }
        if now() < tick {
            return Ok(spec);
        }
    }
    anyhow::bail!("no worker started ahead of its tick")
}

fn tick_of(spec: &Spec) -> &Job {
    &spec.recurring[0].0
}
