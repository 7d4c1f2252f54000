use std::path::Path;
use std::process::{ExitStatus, Stdio};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::script::{Order, Record, SETTINGS_VARIABLE, Settings};

/// A scripted worker in a process of its own, which is killed when this is dropped.
#[derive(Debug)]
pub struct Process {
    child: Child,
    orders: ChildStdin,
    ready: watch::Receiver<bool>,
    readers: JoinSet<()>,
}

impl Process {
    /// Runs `program`, and gives `sink` each thing that it reports or logs.
    ///
    /// Records come through a pipe, unbuffered, so each one outlives a `kill -9` of its writer.
    pub fn spawn(
        program: &Path,
        settings: &Settings,
        sink: impl Fn(Record) + Clone + Send + 'static,
    ) -> Result<Self> {
        let mut child = Command::new(program)
            .env(SETTINGS_VARIABLE, serde_json::to_string(settings)?)
            .env("RUST_LIB_BACKTRACE", "0")
            // Left to itself, glibc keeps large blocks that were freed, which would look like growth.
            .env("MALLOC_MMAP_THRESHOLD_", "524288")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot run {}", program.display()))?;
        let (Some(orders), Some(records), Some(log)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            bail!("the worker has no pipes");
        };

        let (mut readers, (announce, ready)) = (JoinSet::new(), watch::channel(false));
        let log_sink = sink.clone();
        readers.spawn(each_line(log, move |line| log_sink(Record::Log(line))));
        readers.spawn(each_line(records, move |line| match serde_json::from_str(&line) {
            Ok(Record::Ready) => _ = announce.send(true),
            Ok(record) => sink(record),
            Err(_) => sink(Record::Log(line)),
        }));
        Ok(Self { child, orders, ready, readers })
    }

    /// Waits until it consumes, or says with `false` that it has exited without ever doing so.
    pub async fn becomes_ready(&mut self) -> bool {
        self.ready.wait_for(|ready| *ready).await.is_ok()
    }

    /// Sends an order, which a paused worker reads when it resumes.
    pub async fn order(&mut self, order: Order) -> Result<()> {
        let line = serde_json::to_string(&order)? + "\n";
        Ok(self.orders.write_all(line.as_bytes()).await?)
    }

    /// Its process id, until it has exited.
    pub(crate) fn id(&self) -> Option<u32> {
        self.child.id()
    }

    /// Sends SIGSTOP.
    pub fn pause(&self) -> Result<()> {
        self.signal(Signal::STOP)
    }

    /// Sends SIGCONT.
    pub fn resume(&self) -> Result<()> {
        self.signal(Signal::CONT)
    }

    /// Sends SIGTERM, and does not wait.
    pub fn terminate(&self) -> Result<()> {
        self.signal(Signal::TERM)
    }

    /// Sends SIGKILL, and waits for the exit.
    pub async fn kill(&mut self) -> Result<()> {
        self.signal(Signal::KILL)?;
        self.exit().await.map(drop)
    }

    /// Waits until it has exited, and the sink has had all that it wrote.
    pub async fn exit(&mut self) -> Result<ExitStatus> {
        let status = self.child.wait().await?;
        while self.readers.join_next().await.transpose()?.is_some() {}
        Ok(status)
    }

    /// A child has no id once it has been reaped, so this cannot reach a stranger.
    fn signal(&self, signal: Signal) -> Result<()> {
        let pid = self.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        Ok(kill_process(pid.context("the worker has already exited")?, signal)?)
    }
}

async fn each_line(pipe: impl AsyncRead + Unpin, take: impl Fn(String)) {
    let mut lines = BufReader::with_capacity(64 << 10, pipe).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        take(line);
    }
}
