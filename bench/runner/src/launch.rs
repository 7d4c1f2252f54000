//! Runs one round of a trial, in fresh processes on a fresh queue.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use harness::{Figures, JOB_VARIABLE, Job, Transport};
use tokio::process::Command;
use tokio::time::timeout;

use crate::brokers;
use crate::plan::Trial;
use crate::proxy::Proxy;

const TIME_LIMIT: Duration = Duration::from_secs(600);

/// The brokers that a trial uses: RabbitMQ and NATS are paired with Redis where Busway needs a store.
pub fn brokers_of(trial: &Trial) -> Vec<Transport> {
    let paired = matches!(trial.transport, Transport::Amqp | Transport::Nats) && trial.scenario.needs_store;
    [trial.transport].into_iter().chain(paired.then_some(Transport::Redis)).collect()
}

pub async fn run(trial: &Trial<'_>, number: usize, wrapper: &[&str]) -> Result<Figures> {
    let figures = measure(trial, number, wrapper).await;
    for transport in brokers_of(trial) {
        brokers::wipe(transport).await?;
    }
    figures
}

async fn measure(trial: &Trial<'_>, number: usize, wrapper: &[&str]) -> Result<Figures> {
    let (scenario, program) = (trial.scenario, trial.entrant.program);
    let mut job = Job {
        transport: trial.transport,
        url: brokers::url(trial.transport)?,
        probe_url: brokers::probe_url(trial.transport)?,
        store_url: brokers_of(trial).get(1).copied().map(brokers::url).transpose()?,
        queue: format!("{}{number:05}", brokers::QUEUE_PREFIX),
        variant: trial.entrant.variant.into(),
        messages: trial.messages,
        load: scenario.load,
        fill: false,
    };
    // Another process sends the backlog, so that the peak memory is the worker's alone.
    if scenario.prepared && trial.transport != Transport::Memory {
        execute(program, &Job { fill: true, ..job.clone() }, &[]).await.context("while filling")?;
    }
    let proxy;
    if !scenario.round_trip.is_zero() {
        proxy = Proxy::open(&job.url, scenario.round_trip).await?;
        job.url.clone_from(&proxy.url);
    }
    execute(program, &job, wrapper).await
}

async fn execute(program: &str, job: &Job, wrapper: &[&str]) -> Result<Figures> {
    let path = std::env::current_exe()?.with_file_name(format!("bench-{program}"));
    let mut words = wrapper.iter().map(AsRef::as_ref).chain([path.as_os_str()]);
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words).env(JOB_VARIABLE, serde_json::to_string(job)?);
    // Otherwise every error that a handler returns could cost a backtrace.
    command.env_remove("RUST_BACKTRACE").stdin(Stdio::null()).kill_on_drop(true);

    let output = timeout(TIME_LIMIT, command.output()).await.context("the run did not end")?;
    let output = output.with_context(|| format!("could not start {}", path.display()))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} ({})", complaint.trim(), output.status);
    if !wrapper.is_empty() {
        eprint!("{complaint}");
    }
    Ok(serde_json::from_slice(&output.stdout)?)
}
