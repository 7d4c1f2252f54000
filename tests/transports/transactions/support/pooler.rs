use std::net::TcpListener;
use std::process::Command;

use busway::{BoxError, async_trait};
use busway_test::conformance::Fixture;

/// A private PostgreSQL behind a PgBouncer in transaction mode.
pub(crate) struct Pooler {
    /// Keeps other tests off the port base, which is 19 below its port.
    claim: TcpListener,
}

impl Pooler {
    /// Gives PgBouncer's URL.
    pub(super) fn start(&self) -> Result<String, BoxError> {
        self.brokers(&["up", "postgres"])?;
        let export = self.brokers(&["up", "pgbouncer"])?;
        Ok(export.split_once('=').ok_or("scripts/brokers gave no URL")?.1.trim().to_owned())
    }

    fn brokers(&self, arguments: &[&str]) -> Result<String, BoxError> {
        let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/brokers"))
            .env("BUSWAY_PORT_BASE", (self.claim.local_addr()?.port() - 19).to_string())
            .args(arguments)
            .output()?;
        match output.status.success() {
            true => Ok(String::from_utf8(output.stdout)?),
            false => Err(String::from_utf8(output.stderr)?.into()),
        }
    }
}

#[async_trait]
impl Fixture for Pooler {
    async fn create() -> Result<Self, BoxError> {
        let claim = |port| TcpListener::bind(("127.0.0.1", port)).ok();
        let claim = (22_659..22_760).step_by(20).find_map(claim).ok_or("no port base is free")?;
        let pooler = Self { claim };
        // An interrupted run may have left its servers.
        pooler.destroy().await?;
        Ok(pooler)
    }

    async fn destroy(&self) -> Result<(), BoxError> {
        self.brokers(&["down"]).map(drop)
    }
}
