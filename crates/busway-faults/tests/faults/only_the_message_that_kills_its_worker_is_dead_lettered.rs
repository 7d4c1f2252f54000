use busway::DeadReason;

use crate::support::*;

on_each_broker!();

/// A dead worker's claim has the message postponed, which must not make it innocent.
mod on_an_idempotent_endpoint {
    use super::*;

    on_each_broker!();

    async fn scenario(stage: &Stage) -> Result<()> {
        stage.add_store()?;
        find_the_culprit(stage, true).await
    }
}

async fn scenario(stage: &Stage) -> Result<()> {
    find_the_culprit(stage, false).await
}

async fn find_the_culprit(stage: &Stage, idempotent: bool) -> Result<()> {
    const CULPRIT: u64 = 50;
    let bus = stage.bus().await?;
    let script = |number| if number == CULPRIT { Script::Crash } else { Script::Work(5) };
    bus.send_all((0..=100).map(|number| Job::that(script(number), number))).await?;

    let settings = Settings { lease: millis(500), idempotent, ..stage.settings() };
    let is_over = async || {
        let others_are_done = stage.journal.has_done((0..=100).filter(|&n| n != CULPRIT));
        Ok(others_are_done && bus.admin().depth(MAIN).await?.dead > 0)
    };
    let mut crashes = 0;
    loop {
        assert!(crashes <= 8, "the message is still killing workers");
        let mut worker = stage.spawn(&settings)?;
        tokio::select! {
            status = worker.exit() => assert_eq!(status?.code(), None, "it was not killed"),
            over = poll(secs(30), "all messages have ended", is_over) => break over?,
        }
        crashes += 1;
    }

    let [letter] = &stage.dead_letters(&bus).await?[..] else { bail!("a neighbour was blamed") };
    assert_eq!(serde_json::from_slice::<Job>(&letter.envelope().body)?.number, CULPRIT);
    assert_eq!(letter.reason(), DeadReason::Crashed);
    assert_eq!(stage.journal.highest_attempt(), Some(1));
    Ok(())
}
