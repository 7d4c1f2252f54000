//! A nats-server on loopback that one test has to itself.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command};

use busway::BoxError;
use tempfile::TempDir;

use crate::support::eventually;

pub(crate) struct OwnServer {
    pub(crate) port: u16,
    folder: TempDir,
    process: Child,
}

pub(crate) fn free_port() -> Result<u16, BoxError> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

impl OwnServer {
    /// Starts one with JetStream, and with these further lines of configuration.
    pub(crate) async fn start(config: &str) -> Result<Self, BoxError> {
        Self::without_jetstream(&format!("jetstream {{ store_dir: data }}\n{config}")).await
    }

    pub(crate) async fn without_jetstream(config: &str) -> Result<Self, BoxError> {
        let (folder, port) = (tempfile::tempdir()?, free_port()?);
        let config = format!("listen: \"127.0.0.1:{port}\"\n{config}\n");
        fs::write(folder.path().join("server.conf"), config)?;
        let server = Self { port, process: spawn(folder.path())?, folder };
        server.await_ready().await?;
        Ok(server)
    }

    pub(crate) fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    pub(crate) fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    /// Kills it, and starts it again on the same data.
    pub(crate) async fn restart(&mut self) -> Result<(), BoxError> {
        self.kill();
        self.process = spawn(self.folder.path())?;
        self.await_ready().await
    }

    async fn await_ready(&self) -> Result<(), BoxError> {
        eventually(async || match fs::read_to_string(self.folder.path().join("log"))? {
            log if log.contains("Server is ready") => Ok(()),
            log => Err(format!("nats-server did not start:\n{log}").into()),
        })
        .await
    }
}

fn spawn(folder: &Path) -> Result<Child, BoxError> {
    // Debian's is in a folder that is not on every user's path.
    let debian = "/usr/sbin/nats-server";
    let mut command = Command::new(if Path::new(debian).exists() { debian } else { "nats-server" });
    command.args(["--config", "server.conf"]).current_dir(folder);
    Ok(command.stderr(File::create(folder.join("log"))?).spawn()?)
}

impl Drop for OwnServer {
    fn drop(&mut self) {
        self.kill();
    }
}
