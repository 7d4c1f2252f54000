use std::net::TcpListener;
use std::process::{Command, Output};

use url::Url;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/brokers");

/// Settings that `rabbitmq.conf` lacks, and whose defaults are minutes.
const QUICK_TIMERS: &str =
    "-rabbit dead_letter_worker_publisher_confirm_timeout 2000 -rabbit channel_tick_interval 200";

/// A RabbitMQ of one test's own. With `BUSWAY_NEWER` set, it is the newer version.
pub(crate) struct Node {
    base: u16,
    /// Keeps other tests off this port base.
    _claim: TcpListener,
}

impl Node {
    pub(crate) fn reserve() -> Self {
        let claim =
            |base| Some(Self { base, _claim: TcpListener::bind(("127.0.0.1", base + 19)).ok()? });
        (22_240..22_400).step_by(20).find_map(claim).expect("no port base is free")
    }

    pub(crate) fn spare_port(&self) -> u16 {
        self.base + 18
    }

    pub(crate) fn start(&self, config: &str) -> Url {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, config).unwrap();
        self.run(&["down", "rabbitmq"]);
        self.up(&["--config", file.path().to_str().unwrap()])
    }

    pub(crate) fn join(&self, first: &Self) -> Url {
        self.run(&["down", "rabbitmq"]);
        self.up(&["--join", &first.base.to_string()])
    }

    pub(crate) fn restart(&self) {
        self.up(&[]);
    }

    pub(crate) fn kill(&self) {
        self.run(&["kill", "rabbitmq"]);
    }

    /// As [`kill`](Self::kill), for when the script would take too long to get to it.
    pub(crate) fn killer(&self) -> impl FnOnce() {
        let pid = self.run(&["pid", "rabbitmq"]);
        move || {
            let signal = Command::new("sh").args(["-c", "kill -KILL $0", pid.trim()]).status();
            assert!(signal.unwrap().success());
            let is_running = |_: &u32| self.script(&["pid", "rabbitmq"]).unwrap().status.success();
            assert!((0..1000).take_while(is_running).count() < 1000, "it does not die");
        }
    }

    pub(crate) fn control(&self, arguments: &[&str]) -> String {
        self.run(&[&["rabbitmqctl", "--silent"], arguments].concat())
    }

    fn up(&self, flags: &[&str]) -> Url {
        let export = self.run(&[&["up", "rabbitmq"], flags].concat());
        export.split_once('=').unwrap().1.parse().unwrap()
    }

    fn run(&self, arguments: &[&str]) -> String {
        let output = tokio::task::block_in_place(|| self.script(arguments)).unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn script(&self, arguments: &[&str]) -> std::io::Result<Output> {
        Command::new(SCRIPT)
            .env("BUSWAY_PORT_BASE", self.base.to_string())
            .env("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", QUICK_TIMERS)
            .args(std::env::var_os("BUSWAY_NEWER").map(|_| "--newer"))
            .args(arguments)
            .output()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = self.script(&["down", "rabbitmq"]);
    }
}
