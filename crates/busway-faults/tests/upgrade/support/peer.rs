use std::cell::Cell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use super::{Job, Order, Post, Run, Settings, Spec, Unhandled, until};
use crate::protocol::{Record, SETTINGS_VARIABLE, TENANT};

/// Which Busway a [`Peer`] was compiled against.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Build {
    Released,
    Today,
}

/// A process of the upgrade tests' program, which is killed when this is dropped.
pub(crate) struct Peer {
    pub(crate) build: Build,
    child: tokio::sync::Mutex<Child>,
    tickets: Cell<u64>,
    heard: Arc<Mutex<Heard>>,
}

#[derive(Default)]
struct Heard {
    answers: HashMap<u64, Result<Value, String>>,
    runs: Vec<Run>,
    unhandled: HashMap<u64, Unhandled>,
}

impl Build {
    fn program(self) -> PathBuf {
        let today = Path::new(env!("CARGO_BIN_EXE_upgrade-peer"));
        match self {
            Self::Released => today.with_file_name("examples").join("released-peer"),
            Self::Today => today.to_owned(),
        }
    }

    /// The process connects at its first order.
    pub(crate) fn spawn(self, settings: Settings) -> Result<Peer> {
        let mut child = Command::new(self.program())
            .env(SETTINGS_VARIABLE, serde_json::to_string(&settings)?)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot run {:?}; run scripts/released", self.program()))?;
        let mut records = BufReader::new(child.stdout.take().context("no output")?).lines();
        let mut log = BufReader::new(child.stderr.take().context("no log")?).lines();
        let heard = Arc::new(Mutex::new(Heard::default()));
        let hearing = Arc::clone(&heard);
        tokio::spawn(async move {
            while let Ok(Some(line)) = records.next_line().await {
                hearing.lock().add(&line);
            }
        });
        tokio::spawn(async move {
            while let Ok(Some(line)) = log.next_line().await {
                println!("{self:?}: {line}");
            }
        });
        Ok(Peer { build: self, child: child.into(), tickets: Cell::new(0), heard })
    }
}

impl Heard {
    fn add(&mut self, line: &str) {
        match serde_json::from_str(line) {
            Ok(Record::Answer(ticket, answer)) => _ = self.answers.insert(ticket, answer),
            Ok(Record::Run(run)) => self.runs.push(*run),
            Ok(Record::Unhandled(number, how)) => _ = self.unhandled.insert(number, how),
            Err(error) => println!("cannot read {line}: {error}"),
        }
    }
}

impl Peer {
    pub(crate) async fn ask<T: DeserializeOwned>(&self, order: Order) -> Result<T> {
        let ticket = self.tickets.replace(self.tickets.get() + 1);
        let line = serde_json::to_string(&(ticket, order))? + "\n";
        let mut child = self.child.lock().await;
        child.stdin.as_mut().context("it has ended")?.write_all(line.as_bytes()).await?;
        drop(child);
        let what = format!("{:?} answers {:.200}", self.build, line.trim_end());
        let answer = until(&what, async || Ok(self.heard.lock().answers.remove(&ticket))).await?;
        Ok(serde_json::from_value(answer.map_err(|error| anyhow!("{what} with: {error}"))?)?)
    }

    pub(crate) async fn tell(&self, order: Order) -> Result<()> {
        self.ask(order).await
    }

    pub(crate) async fn start(&self, spec: Spec) -> Result<()> {
        self.tell(Order::Start(spec)).await
    }

    pub(crate) async fn stop(&self, endpoint: &str) -> Result<()> {
        self.tell(Order::Stop(endpoint.to_owned())).await
    }

    /// Gives back the job as it was sent.
    pub(crate) async fn send(&self, post: Post) -> Result<Job> {
        self.tell(Order::Send(post.clone())).await.map(|()| post.job)
    }

    pub(crate) async fn count(&self, endpoint: &str) -> Result<u64> {
        self.ask(Order::Count(endpoint.to_owned())).await
    }

    pub(crate) async fn scheduled(&self) -> Result<HashMap<String, Job>> {
        self.ask(Order::ListScheduled).await
    }

    /// Sends SIGKILL, and waits for the exit.
    pub(crate) async fn kill(&self) -> Result<()> {
        Ok(self.child.lock().await.kill().await?)
    }

    /// Goes through its runs so far, in the order in which they were reported.
    pub(crate) fn pick<T>(&self, pick: impl Fn(&Run) -> Option<T>) -> Vec<T> {
        self.heard.lock().runs.iter().filter_map(pick).collect()
    }

    pub(crate) fn runs(&self, keep: impl Fn(&Run) -> bool) -> Vec<Run> {
        self.pick(|run| keep(run).then(|| run.clone()))
    }

    pub(crate) fn runs_of(&self, job: &Job) -> Vec<Run> {
        self.runs(|run| run.job.number == job.number)
    }

    /// Waits for a run of this job that `keep` picks.
    pub(crate) async fn reports(&self, job: &Job, keep: impl Fn(&Run) -> bool) -> Result<Run> {
        let what = format!("{:?} runs {:.200}", self.build, format!("{job:?}"));
        let run = until(&what, async || Ok(self.runs_of(job).into_iter().find(&keep))).await?;
        ensure!(!run.is_early(), "a job ran before it was due: {run:?}");
        Ok(run)
    }

    pub(crate) async fn fails(&self, job: &Job) -> Result<Run> {
        self.reports(job, |run| !run.succeeded).await
    }

    pub(crate) async fn completes(&self, job: &Job) -> Result<Run> {
        self.reports(job, |run| run.succeeded).await
    }

    /// Waits until it completes a job that a test has sent, which must have arrived whole.
    pub(crate) async fn receives(&self, job: &Job) -> Result<Run> {
        let run = self.completes(job).await?;
        let is_whole = run.job == *job && run.tenant.as_deref() == Some(TENANT.1);
        ensure!(is_whole, "{job:?} arrived as {run:?}");
        Ok(run)
    }

    /// Waits until a job has ended, which must be without a run.
    pub(crate) async fn passes_over(&self, job: &Job) -> Result<Unhandled> {
        until(&format!("{:?} passes over {job:?}", self.build), async || {
            let how = self.heard.lock().unhandled.get(&job.number).copied();
            ensure!(self.runs_of(job).is_empty(), "{:?} ran {job:?}", self.build);
            Ok(how)
        })
        .await
    }
}
