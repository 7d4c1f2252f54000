use crate::support::*;

on_each_broker!();

async fn scenario(stage: &Stage) -> Result<()> {
    let soak = async |flaw: &[&str]| {
        let audit = stage.soak(&[&["--seconds", "12"], flaw].concat()).await?;
        let has = |figure| audit.figure(figure).map(|count| count > 0);
        anyhow::Ok((audit.passed, has("lost"), has("early")))
    };

    assert_eq!(soak(&[]).await?, (true, Some(false), Some(false)));
    assert_eq!(soak(&["--flaw", "acks-early"]).await?, (false, Some(true), Some(false)));
    assert_eq!(soak(&["--flaw", "fires-early"]).await?, (false, Some(false), Some(true)));
    Ok(())
}
