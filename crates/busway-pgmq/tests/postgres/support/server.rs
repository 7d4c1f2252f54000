use std::net::TcpListener;
use std::process::{Command, Output};

use url::Url;

/// A private set of servers. With `BUSWAY_NEWER` set, PostgreSQL is the newer version.
pub(crate) struct Server {
    /// Keeps other tests off the port base, which is 19 below its port.
    claim: TcpListener,
}

impl Server {
    pub(crate) fn reserve() -> Self {
        let mut ports = (22_459..22_600).step_by(20);
        let claim = ports.find_map(|port| TcpListener::bind(("127.0.0.1", port)).ok());
        let server = Self { claim: claim.expect("no port base is free") };
        server.brokers(&["down"]);
        server
    }

    pub(crate) fn up(&self, arguments: &[&str]) -> Url {
        let Output { status, stdout, stderr } = self.brokers(&[&["up"], arguments].concat());
        assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap().split_once('=').unwrap().1.parse().unwrap()
    }

    fn brokers(&self, arguments: &[&str]) -> Output {
        let base = self.claim.local_addr().unwrap().port() - 19;
        let mut script =
            Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/brokers"));
        script.env("BUSWAY_PORT_BASE", base.to_string()).args(arguments);
        script.args(std::env::var_os("BUSWAY_NEWER").map(|_| "--newer")).output().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.brokers(&["down"]);
    }
}
