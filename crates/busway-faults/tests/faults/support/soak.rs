use anyhow::Result;
use tokio::process::Command;

use super::Stage;

/// What the soak program has said.
pub(crate) struct Report {
    pub(crate) passed: bool,
    text: String,
}

impl Stage {
    /// Soaks this stage's broker, which the soak does not harm.
    pub(crate) async fn soak(&self, arguments: &[&str]) -> Result<Report> {
        let (url, store) = (self.sandbox.url(), self.settings().store);
        let mut target = vec!["--url", &url, "--patience", "20"];
        target.extend(store.iter().flat_map(|store| ["--store", store]));
        run(&[&target, arguments].concat()).await
    }

    /// Has the soak start a broker of this stage's kind, and put it under pressure.
    pub(crate) async fn soak_under_pressure(&self, arguments: &[&str]) -> Result<Report> {
        let broker = format!("{:?}", self.broker).to_lowercase();
        run(&[&["--broker", &broker], arguments].concat()).await
    }
}

async fn run(arguments: &[&str]) -> Result<Report> {
    let mut soak = Command::new(env!("CARGO_BIN_EXE_soak"));
    let output = soak.args(["--seed", "1"]).args(arguments).kill_on_drop(true).output().await?;
    let text = String::from_utf8(output.stdout)?;
    println!("{text}{}", String::from_utf8_lossy(&output.stderr));
    Ok(Report { passed: output.status.success(), text })
}

impl Report {
    pub(crate) fn figure(&self, name: &str) -> Option<u64> {
        let rest = self.text.lines().find_map(|line| line.trim_start().strip_prefix(name))?;
        rest.split_whitespace().next()?.parse().ok()
    }
}
