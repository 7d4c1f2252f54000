use crate::support::*;

on_each_broker!();

async fn scenario(stage: &Stage) -> Result<()> {
    const DEADLINE: Duration = secs(2);
    let bus = stage.bus().await?;
    let hanging = Settings { holds: true, shutdown_timeout: DEADLINE, ..stage.settings() };
    let mut hung = stage.start(&Settings { lease: secs(120), ..hanging }).await?;
    bus.send(Job::new(1)).await?;
    until("the handler runs", || hung.journal.jobs(Held) == [1]).await?;

    let began = Instant::now();
    hung.stop().await?;
    assert!(began.elapsed() < DEADLINE + secs(1), "it took {:?}", began.elapsed());
    assert_eq!(hung.journal.jobs(Cancelled), [1]);

    let heir = stage.start(&stage.settings()).await?;
    until("the job is back, long before its lease ends", || heir.journal.has_done([1])).await?;
    assert_eq!(stage.journal.highest_attempt(), Some(1));
    Ok(())
}
