use crate::support::*;

on_each_broker!();

async fn scenario(stage: &Stage) -> Result<()> {
    stage.add_store()?;
    let soak = async |flaw: &[&str]| {
        let audit = stage.soak(&[&["--seconds", "12"], flaw].concat()).await?;
        let has = |figure| audit.figure(figure).map(|count| count > 0);
        anyhow::Ok((audit.passed, has("lost"), has("early"), has("out of order")))
    };

    let (no, yes) = (Some(false), Some(true));
    assert_eq!(soak(&[]).await?, (true, no, no, no));
    assert_eq!(soak(&["--packing"]).await?, (true, no, no, no));
    assert!(matches!(soak(&["--flaw", "acks-early"]).await?, (false, Some(true), Some(false), _)));
    assert_eq!(soak(&["--flaw", "fires-early"]).await?, (false, no, yes, no));
    assert_eq!(soak(&["--flaw", "no-order"]).await?, (false, no, no, yes));
    let unlimited = stage.soak(&["--seconds", "5", "--flaw", "no-limits"]).await?;
    assert!(!unlimited.passed && unlimited.figure("over a limit") > Some(0));
    Ok(())
}
