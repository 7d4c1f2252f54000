use tokio::process::Command;

use crate::support::*;

on_each_broker!();

async fn scenario(stage: &Stage) -> Result<()> {
    let soak = async |flaw: &[&str]| {
        let mut soak = Command::new(env!("CARGO_BIN_EXE_soak"));
        soak.args(["--url", &stage.sandbox.url(), "--seconds", "12", "--seed", "1"]);
        let output = soak.args(["--patience", "20"]).args(flaw).kill_on_drop(true).output().await?;
        let audit = String::from_utf8(output.stdout)?;
        println!("{audit}{}", String::from_utf8_lossy(&output.stderr));
        let found = |figure| {
            let count = audit.lines().find_map(|line| line.strip_prefix(figure));
            count.and_then(|count| count.split_whitespace().next()).map(|count| count != "0")
        };
        anyhow::Ok((output.status.success(), found("lost"), found("early")))
    };

    assert_eq!(soak(&[]).await?, (true, Some(false), Some(false)));
    assert_eq!(soak(&["--flaw", "acks-early"]).await?, (false, Some(true), Some(false)));
    assert_eq!(soak(&["--flaw", "fires-early"]).await?, (false, Some(false), Some(true)));
    Ok(())
}
