use std::fmt;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Command;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/brokers");
const PORT_BASES: Range<u16> = 20_000..20_400;

/// A kind of broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Broker {
    /// RabbitMQ.
    #[value(name = "rabbitmq")]
    RabbitMq,
    /// Redis Streams.
    Redis,
    /// pgmq, on PostgreSQL.
    #[value(alias = "postgres")]
    Pgmq,
    /// NATS JetStream.
    Nats,
}

impl Broker {
    /// Whether it is also a store.
    pub fn is_store(self) -> bool {
        matches!(self, Self::Redis | Self::Pgmq)
    }
}

/// A broker that this process started with `scripts/brokers`, and removes when it is dropped.
///
/// With `BUSWAY_NEWER` set, it is the newer version.
pub struct Server {
    broker: Broker,
    base: u16,
    url: String,
    /// Keeps other tests and soaks off this port base.
    _claim: TcpListener,
}

impl Server {
    /// Starts an empty broker, at a port base where none of its kind runs.
    pub async fn start(broker: Broker) -> Result<Self> {
        for base in PORT_BASES.step_by(20) {
            let Ok(claim) = TcpListener::bind((Ipv4Addr::LOCALHOST, base + 19)) else { continue };
            if output_of(script(broker, base, "pid")).await.is_ok() {
                continue;
            }
            let mut server = Self { broker, base, url: String::new(), _claim: claim };
            server.run("down").await?;
            let export = server.run("up").await?;
            server.url = export.split_once('=').context("the broker has no URL")?.1.to_owned();
            return Ok(server);
        }
        bail!("no port base in {PORT_BASES:?} is free")
    }

    /// Its URL, which a restart does not change.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub(crate) fn broker(&self) -> Broker {
        self.broker
    }

    /// Sends SIGKILL, and keeps the data.
    pub async fn kill(&self) -> Result<()> {
        self.run("kill").await.map(drop)
    }

    /// Starts it on the data that it left, and waits until it is ready.
    pub async fn restart(&self) -> Result<()> {
        self.run("up").await.map(drop)
    }

    /// Holds it under SIGSTOP for a while, with its children, which serve PostgreSQL's sessions.
    pub async fn pause_for(&self, length: Duration) -> Result<()> {
        let parent = self.run("pid").await?;
        let mut paused = Paused(Vec::new());
        paused.add(&parent)?;
        // A stopped parent neither forks nor reaps, so this list stays true.
        let children = Command::new("pgrep").args(["-P", &parent]).output().await?.stdout;
        String::from_utf8(children)?.lines().try_for_each(|child| paused.add(child))?;
        tokio::time::sleep(length).await;
        Ok(())
    }

    pub(crate) async fn rabbitmqctl(&self, arguments: &[&str]) -> Result<()> {
        let mut script = script_at(self.base);
        script.arg("rabbitmqctl").args(arguments);
        output_of(script).await.map(drop)
    }

    async fn run(&self, command: &str) -> Result<String> {
        output_of(script(self.broker, self.base, command)).await
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = script(self.broker, self.base, "down").into_std().output();
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Server").field(&self.broker).field(&self.base).finish()
    }
}

struct Paused(Vec<Pid>);

impl Paused {
    fn add(&mut self, pid: &str) -> Result<()> {
        let pid = Pid::from_raw(pid.parse()?).context("zero is not a process id")?;
        kill_process(pid, Signal::STOP)?;
        self.0.push(pid);
        Ok(())
    }
}

impl Drop for Paused {
    fn drop(&mut self) {
        self.0.iter().rev().for_each(|&pid| _ = kill_process(pid, Signal::CONT));
    }
}

fn script(broker: Broker, base: u16, command: &str) -> Command {
    let name = match broker {
        Broker::RabbitMq => "rabbitmq",
        Broker::Redis => "redis",
        Broker::Pgmq => "postgres",
        Broker::Nats => "nats",
    };
    let mut script = script_at(base);
    script.args([command, name]);
    script
}

fn script_at(base: u16) -> Command {
    let mut script = Command::new(SCRIPT);
    script.env("BUSWAY_PORT_BASE", base.to_string()).args(is_newer().then_some("--newer"));
    script
}

pub(crate) fn is_newer() -> bool {
    std::env::var_os("BUSWAY_NEWER").is_some()
}

async fn output_of(mut script: Command) -> Result<String> {
    let output = script.output().await.with_context(|| format!("cannot run {SCRIPT}"))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}
