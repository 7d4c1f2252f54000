use crate::support::*;

on_each_broker!(pgmq: Pgmq);

async fn scenario(stage: &Stage) -> Result<()> {
    let exact = stage.soak(&["--transfers", "8000"]).await?;
    assert_eq!((exact.passed, exact.figure("wrong balances")), (true, Some(0)));
    let flawed = stage.soak(&["--transfers", "1000", "--flaw", "new-ids"]).await?;
    assert!(!flawed.passed && flawed.figure("wrong balances") > Some(0));
    Ok(())
}
