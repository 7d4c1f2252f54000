use anyhow::Result;
use tokio::process::Command;

use super::Stage;

/// What the soak program has said.
pub(crate) struct Report {
    pub(crate) passed: bool,
    text: String,
}

impl Stage {
    pub(crate) async fn soak(&self, arguments: &[&str]) -> Result<Report> {
        let mut soak = Command::new(env!("CARGO_BIN_EXE_soak"));
        soak.args(["--url", &self.sandbox.url(), "--seed", "1", "--patience", "20"]);
        soak.args(self.settings().store.iter().flat_map(|store| ["--store", store]));
        let output = soak.args(arguments).kill_on_drop(true).output().await?;
        let text = String::from_utf8(output.stdout)?;
        println!("{text}{}", String::from_utf8_lossy(&output.stderr));
        Ok(Report { passed: output.status.success(), text })
    }
}

impl Report {
    pub(crate) fn figure(&self, name: &str) -> Option<u64> {
        let rest = self.text.lines().find_map(|line| line.strip_prefix(name))?;
        rest.split_whitespace().next()?.parse().ok()
    }
}
