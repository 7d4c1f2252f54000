//! The `busway` command.

mod adopt;
mod args;
mod confirm;
mod contracts;
mod dead;
mod doctor;
mod endpoints;
mod interrupt;
mod jobs;
mod keys;
mod output;
mod schedules;
mod send;
mod servers;
mod status;
mod stored;
mod text;
mod trace;
mod ui;
mod workers;

use std::process::ExitCode;

use busway_core::admin::Admin;
use busway_core::transport::Setup;
use clap::{CommandFactory, Parser};

use crate::problem::{Kind, Problem};
use args::{Cli, Command, Scheduled};
use output::Output;
use send::Target;

/// Runs the command that this process's arguments name.
pub fn run() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(misuse) if misuse.use_stderr() => {
            output::note(misuse.render().to_string().trim_end());
            return exit_code(Kind::BadInput).into();
        }
        Err(help) => help.exit(),
    };
    // The command's own thread may block on a prompt or a pipe, and heartbeats must go on.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let result = runtime.map_err(|error| Kind::Other.because(error)).and_then(|runtime| {
        let result = runtime.block_on(dispatch(cli));
        runtime.shutdown_background();
        result
    });
    let Err(problem) = result else { return ExitCode::SUCCESS };
    if problem.kind != Kind::ClosedPipe {
        output::complain(&problem);
    }
    exit_code(problem.kind).into()
}

fn exit_code(kind: Kind) -> u8 {
    match kind {
        Kind::ClosedPipe => 0,
        Kind::Other => 1,
        Kind::BadInput => 2,
        Kind::NotFound => 3,
        Kind::Broker => 4,
        Kind::PartlyDone => 5,
        Kind::Risky => 6,
        Kind::Interrupted => 130,
    }
}

async fn dispatch(Cli { command, servers, json }: Cli) -> Result<(), Problem> {
    let out = Output { json };
    interrupt::listen().map_err(|error| Kind::Other.because(error))?;
    let reads_the_store = matches!(
        command,
        Command::Status { .. }
            | Command::Scheduled(_)
            | Command::Schedules(_)
            | Command::Keys(_)
            | Command::Jobs(_)
            | Command::Trace { .. }
            | Command::Workers
            | Command::Sagas { .. }
    );
    let look = async || {
        let (transport, store) = servers.open().await?;
        if reads_the_store && store.is_none() && servers.store().is_none() {
            out.remark(
                "Without --store, this sees nothing that waits in a store apart from the broker.",
            );
        }
        Ok::<_, Problem>(Admin::connect(transport, store, Setup::Verify).await?)
    };
    match command {
        Command::Status { endpoint } => status::run(&look().await?, out, endpoint).await,
        Command::Dead(dead) => dead::run(&look().await?, out, dead).await,
        Command::Send { endpoint, messages, force } => {
            send::run(&servers, out, Target::Endpoint { name: endpoint, force }, messages).await
        }
        Command::Publish { messages, force } => {
            send::run(&servers, out, Target::Subscribers { force }, messages).await
        }
        Command::Scheduled(Scheduled::List { limit }) => {
            stored::scheduled(&look().await?, out, limit).await
        }
        Command::Scheduled(Scheduled::Cancel { key }) => {
            stored::cancel(&look().await?, out, &key).await
        }
        Command::Scheduled(Scheduled::Run { key }) => {
            stored::run_now(&look().await?, out, &key).await
        }
        Command::Peek { endpoint, limit } => {
            endpoints::peek(&look().await?, out, &endpoint, limit).await
        }
        Command::Trace { term } => trace::run(&look().await?, out, &term).await,
        Command::Jobs(command) => jobs::run(&look().await?, out, command).await,
        Command::Workers => workers::list(&look().await?, out).await,
        Command::Retire { endpoint, yes } => workers::retire(&servers, out, &endpoint, yes).await,
        Command::Schedules(command) => schedules::run(&look().await?, out, command).await,
        Command::Keys(command) => keys::run(&look().await?, out, command).await,
        Command::Adopt { from: None, .. } => adopt::list(&servers, out).await,
        Command::Adopt { from: Some(from), into } => {
            adopt::run(&servers, out, &from, into.as_deref()).await
        }
        Command::Sagas { name: Some(name), key: Some(key), .. } => {
            stored::saga(&look().await?, out, &name, &key).await
        }
        Command::Sagas { name, limit, .. } => stored::sagas(&look().await?, out, name, limit).await,
        Command::Subscribe { subscriptions, force } => {
            endpoints::subscribe(&servers, out, subscriptions, force).await
        }
        Command::Unsubscribe(subscriptions) => {
            endpoints::unsubscribe(&servers, out, subscriptions).await
        }
        Command::Pause { endpoint } => endpoints::pause(&look().await?, out, &endpoint, true).await,
        Command::Resume { endpoint } => {
            endpoints::pause(&look().await?, out, &endpoint, false).await
        }
        Command::Setup { endpoints, priorities } => {
            endpoints::setup(&servers, out, &endpoints, priorities).await
        }
        Command::Doctor => doctor::run(&servers, out).await,
        Command::Contracts(contracts) => contracts::run(out, contracts),
        Command::Ui(settings) => ui::run(&servers, out, settings).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "busway", &mut script);
            out.print(String::from_utf8_lossy(&script).trim_end())
        }
    }
}
