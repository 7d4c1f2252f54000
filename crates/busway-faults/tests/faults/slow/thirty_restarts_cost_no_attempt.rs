use crate::support::*;

on_each_broker!();

async fn scenario(stage: &Stage) -> Result<()> {
    let bus = stage.bus().await?;
    bus.send_all((0..100).map(Job::new)).await?;
    // With no ladder, one attempt that was counted would make a dead letter.
    let settings = Settings { ladder: Vec::new(), lease: secs(120), ..stage.settings() };

    for _ in 0..30 {
        let hanging = Settings { holds: true, shutdown_timeout: secs(2), ..settings.clone() };
        let mut worker = stage.start(&hanging).await?;
        until("its slots are full", || worker.journal.jobs(Held).len() == hanging.concurrency)
            .await?;
        worker.stop().await?;
    }

    let mut last = stage.start(&settings).await?;
    until("all have run", || last.journal.has_done(0..100)).await?;
    last.stop().await?;
    assert_eq!(last.journal.jobs(Succeeded), Vec::from_iter(0..100));
    assert_eq!(stage.journal.highest_attempt(), Some(1));
    assert!(!stage.journal.log().contains("alone"), "a stop was taken for a crash");
    assert!(stage.dead_letters(&bus).await?.is_empty());
    Ok(())
}
