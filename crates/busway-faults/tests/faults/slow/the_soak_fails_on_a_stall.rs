use crate::support::*;

// The check reads only the workers' reports, so one broker shows it for all.
on_each_broker!(redis: Redis);

async fn scenario(stage: &Stage) -> Result<()> {
    let stalled = stage.soak(&["--seconds", "12", "--stall", "15", "--flaw", "stalls"]).await?;
    assert!(!stalled.passed && stalled.figure("stalls") > Some(0));
    assert_eq!(stalled.figure("lost"), Some(0));
    Ok(())
}
