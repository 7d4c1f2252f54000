//! Runs the systems in turn, and reports. It is started by scripts/bench, which has the help.

mod brokers;
mod launch;
mod plan;
mod print;
mod proxy;
mod scenario;
mod summary;
mod tables;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use harness::{Transport, figure};

use plan::Trial;
use scenario::{Scenario, TRANSPORTS};
use summary::Summary;

#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Options {
    #[arg(long, short, value_delimiter = ',')]
    transport: Vec<String>,
    #[arg(long, short, value_delimiter = ',', default_value = tables::DEFAULT_GROUP)]
    scenario: Vec<String>,
    #[arg(long, value_delimiter = ',')]
    system: Vec<String>,
    #[arg(long, short, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..=100))]
    rounds: u16,
    #[arg(long, default_value_t = 1.0)]
    size: f64,
    #[arg(long)]
    json: Option<PathBuf>,
    #[arg(long, default_value = "")]
    wrap: String,
    #[arg(long)]
    list: bool,
    /// Only names the brokers that the run needs.
    #[arg(long, hide = true)]
    brokers: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Err(error) = run(Options::parse()).await else { return ExitCode::SUCCESS };
    eprintln!("bench: {error:#}");
    ExitCode::FAILURE
}

async fn run(options: Options) -> Result<()> {
    ensure!(options.size > 0.0 && options.size <= 100.0, "--size must be above 0, and at most 100");
    let groups = tables::groups();
    let mut trials = plan::choose(&groups, &options)?;
    let used = |transport: &Transport| {
        trials.iter().any(|trial| launch::brokers_of(trial).contains(transport))
    };
    let transports: Vec<_> =
        TRANSPORTS.into_iter().filter(used).filter(|_| !options.list).collect();

    if options.brokers {
        transports.into_iter().filter_map(brokers::name).for_each(|name| println!("{name}"));
        return Ok(());
    }
    if options.list {
        list(&groups);
        return Ok(());
    }
    let json = options.json.as_ref().map(|path| {
        std::fs::File::create(path).with_context(|| format!("cannot write {}", path.display()))
    });
    let json = json.transpose()?;

    let mut conditions = vec![format!(
        "Rounds: {}. Size: {}. Cores: {}, for client and broker. CPU is the client's, for each message.",
        options.rounds,
        options.size,
        std::thread::available_parallelism()?
    )];
    for transport in transports {
        conditions.extend(brokers::set_up(transport).await?);
        brokers::wipe(transport).await?;
    }
    run_rounds(&mut trials, &options).await;

    let summary = Summary::new(&conditions, &trials);
    print::print(&summary);
    if let Some(file) = json {
        serde_json::to_writer_pretty(file, &summary)?;
    }
    let failures: usize = trials.iter().map(|trial| trial.errors.len()).sum();
    ensure!(failures == 0, "{failures} runs failed");
    Ok(())
}

async fn run_rounds(trials: &mut [Trial<'_>], options: &Options) {
    let wrapper: Vec<_> = options.wrap.split_whitespace().collect();
    let mut number = 0;
    for round in 0..usize::from(options.rounds) {
        for heat in trials.chunk_by_mut(|a, b| a.label() == b.label()) {
            // A different system goes first each round.
            for turn in 0..heat.len() {
                let trial = &mut heat[(turn + round) % heat.len()];
                number += 1;
                eprint!("round {}: {} {}: ", round + 1, trial.label(), trial.entrant.name);
                match launch::run(trial, number, &wrapper).await {
                    Ok(figures) => {
                        eprintln!("{:.0} ms", figures[figure::TIME]);
                        trial.rounds.push(figures);
                    }
                    Err(error) => {
                        eprintln!("FAILED: {error:#}");
                        trial.errors.push(format!("{error:#}"));
                    }
                }
            }
        }
    }
}

fn list(groups: &[(&str, Vec<Scenario>)]) {
    for (group, scenarios) in groups {
        println!("{group}");
        for Scenario { name, about, entrants, .. } in scenarios {
            let systems: Vec<_> = entrants.iter().map(|(entrant, _)| entrant.name).collect();
            println!("  {name:16} {about}\n  {:16} {}", "", systems.join(", "));
        }
    }
}
