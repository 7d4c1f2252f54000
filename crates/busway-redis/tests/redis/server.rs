//! Throwaway servers on loopback.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::process::{Child, Command};
use std::sync::LazyLock;

use redis::{Client, Cmd, FromRedisValue, InfoDict, RedisResult, cmd};
use tempfile::TempDir;

use crate::fixture::until;

/// The program behind `REDIS_URL`, so that these tests run on the same version as all others.
static PROGRAM: LazyLock<String> = LazyLock::new(|| {
    let url = std::env::var("REDIS_URL").expect("REDIS_URL is set by scripts/brokers up");
    let info: InfoDict = cmd("INFO").query(&mut Client::open(url).unwrap()).unwrap();
    info.get("executable").unwrap()
});

/// A free TCP port. Holding its UDP twin keeps other tests off it, even once its server is dead.
pub(crate) struct Port {
    pub(crate) number: u16,
    _reservation: UdpSocket,
}

impl Port {
    pub(crate) fn reserve() -> Self {
        let reserve = |number| {
            let _reservation = UdpSocket::bind(("127.0.0.1", number)).ok()?;
            TcpListener::bind(("127.0.0.1", number)).ok()?;
            Some(Self { number, _reservation })
        };
        (22020..22200).find_map(reserve).expect("a free port")
    }
}

pub(crate) struct Server {
    process: Child,
    port: Port,
    _folder: TempDir,
}

impl Server {
    pub(crate) async fn start(config: &str) -> Self {
        Self::launch(config, &[], "Ready to accept").await
    }

    pub(crate) async fn replica_of(primary: &Self) -> Self {
        let replica = Self::start(&format!("replicaof 127.0.0.1 {}", primary.port())).await;
        primary.await_replica().await;
        replica
    }

    pub(crate) async fn sentinel(config: &str) -> Self {
        Self::launch(config, &["--sentinel"], "+monitor").await
    }

    async fn launch(config: &str, arguments: &[&str], ready: &str) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), Port::reserve());
        let (file, log) = (folder.path().join("conf"), folder.path().join("log"));
        let basics = "bind 127.0.0.1\nlogfile log\nsave \"\"\nrepl-diskless-sync-delay 0";
        fs::write(&file, format!("{basics}\nport {}\n{config}\n", port.number)).unwrap();
        let process =
            Command::new(&*PROGRAM).arg(file).args(arguments).current_dir(&folder).spawn();
        let server = Self { process: process.unwrap(), port, _folder: folder };
        until("the server is up", || fs::read_to_string(&log).is_ok_and(|it| it.contains(ready)))
            .await;
        server
    }

    pub(crate) fn port(&self) -> u16 {
        self.port.number
    }

    pub(crate) fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port())
    }

    pub(crate) fn try_call<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        command.query(&mut Client::open(self.url())?)
    }

    pub(crate) fn call<T: FromRedisValue>(&self, command: &Cmd) -> T {
        self.try_call(command).unwrap()
    }

    /// Runs a command whose arguments hold no spaces.
    pub(crate) fn ask<T: FromRedisValue>(&self, line: &str) -> T {
        self.call(Cmd::new().arg(line.split(' ').collect::<Vec<_>>()))
    }

    pub(crate) fn run(&self, line: &str) {
        self.ask(line)
    }

    pub(crate) fn info(&self, field: &str) -> String {
        let ask = || self.try_call::<InfoDict>(redis::cmd("INFO").arg("everything"));
        // Sentinel disconnects a server's clients as it changes that server's role.
        ask().or_else(|_| ask()).unwrap().get(field).unwrap_or_default()
    }

    /// Returns once a replica gets this primary's writes.
    pub(crate) async fn await_replica(&self) {
        let mut write = redis::pipe();
        write.cmd("PUBLISH").arg("probe").arg("").ignore().cmd("WAIT").arg(1).arg(100);
        let confirmed = || write.query(&mut Client::open(self.url()).unwrap()) == Ok((1,));
        until("a replica follows", || self.info("slave0").contains("online") && confirmed()).await;
    }

    pub(crate) fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
