use std::process::{Output, Stdio};

use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

/// The command, with arguments split at spaces, and none of the caller's settings.
pub(crate) fn busway(url: &str, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_busway"));
    command.env_clear().env("BUSWAY_URL", url).args(arguments.split(' ')).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub(crate) async fn finish(mut child: Child, input: &str) -> Ran {
    if let Some(mut stdin) = child.stdin.take() {
        stdin.write_all(input.as_bytes()).await.unwrap();
    }
    let Output { status, stdout, stderr } = child.wait_with_output().await.unwrap();
    let [out, err] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: status.code(), out, err }
}

pub(crate) async fn run(command: &mut Command) -> Ran {
    finish(command.spawn().unwrap(), "").await
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Ran {
    #[track_caller]
    pub(crate) fn succeeds(self) -> Self {
        self.fails(0, "")
    }

    #[track_caller]
    pub(crate) fn fails(self, code: i32, saying: &str) -> Self {
        assert!(self.code == Some(code) && self.err.contains(saying), "{self:#?}");
        self
    }

    pub(crate) fn rows(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
