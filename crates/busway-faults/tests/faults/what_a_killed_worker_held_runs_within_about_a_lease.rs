use crate::support::*;

on_each_broker!();

const LEASE: Duration = secs(1);

async fn scenario(stage: &Stage) -> Result<()> {
    let bus = stage.bus().await?;
    // No poll comes to the rescue.
    let settings = Settings { lease: LEASE, poll: secs(60), ..stage.settings() };

    for (held, is_busy) in [(0..500, false), (500..1000, true)] {
        let mut victim =
            stage.start(&Settings { holds: true, concurrency: 500, ..settings.clone() }).await?;
        bus.send_all(held.clone().map(Job::new)).await?;
        until("the worker holds all", || victim.journal.jobs(Held).len() >= 500).await?;
        victim.kill().await?;

        let mut heir = stage.start(&settings).await?;
        tokio::select! {
            done = within(LEASE + secs(6), "all have run", || heir.journal.has_done(held.clone())) => done?,
            Err(error) = keep_a_backlog(&bus), if is_busy => return Err(error),
        }
        heir.stop().await?;
    }
    assert_eq!(stage.journal.highest_attempt(), Some(1));
    Ok(())
}

/// Sends about twice what the worker can do.
async fn keep_a_backlog(bus: &busway::Bus) -> Result<()> {
    for _ in 0..100 {
        let sent = bus.send_all([Job::that(Script::Work(100), u64::MAX); 128]).into_future();
        tokio::join!(sent, tokio::time::sleep(millis(100))).0?;
    }
    Ok(())
}
