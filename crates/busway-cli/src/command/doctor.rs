use std::sync::Arc;
use std::time::{Duration, Instant};

use busway_core::admin::Admin;
use busway_core::transport::{Finding, Setup};
use console::style;
use serde_json::json;

use super::args::Servers;
use super::output::Output;
use super::{status, text};
use crate::problem::{Kind, Problem};

const PATIENCE: Duration = Duration::from_secs(10);

pub(super) async fn run(servers: &Servers, out: Output) -> Result<(), Problem> {
    let start = Instant::now();
    let (transport, store) = servers.open().await?;
    let mut findings =
        vec![Finding::Fact(format!("connected in {}", text::duration(start.elapsed())))];

    let layout = match Admin::connect(Arc::clone(&transport), store, Setup::Verify).await {
        Ok(admin) => examine(&admin, &mut findings).await,
        Err(error) => {
            // A broker's settings are worth knowing before its first deploy.
            let settings = tokio::time::timeout(PATIENCE, transport.diagnose()).await;
            findings.extend(settings.into_iter().flatten().flatten());
            Err(error.into())
        }
    };
    // The exit code is the verdict, whether or not anyone reads on.
    let printed = findings.iter().try_for_each(|finding| print(out, finding));
    layout?;
    match findings.iter().filter(|finding| matches!(finding, Finding::Risk(_))).count() {
        0 => printed,
        risks => Err(Kind::Risky.because(format_args!("found {}", text::counted(risks, "risk")))),
    }
}

async fn examine(admin: &Admin, findings: &mut Vec<Finding>) -> Result<(), Problem> {
    findings.extend(admin.diagnose().await?);
    let endpoints = admin.status().await?;
    let count = text::counted(endpoints.len(), "endpoint");
    findings.push(Finding::Fact(format!("the bus is set up, with {count}")));
    for endpoint in endpoints {
        let name = endpoint.name;
        if let Err(error) = endpoint.depth {
            findings.push(Finding::Risk(format!("{error}; run `busway setup {name}`")));
        } else if endpoint.paused {
            let state = if endpoint.pausing { "pausing" } else { "paused" };
            findings.push(Finding::Fact(format!("`{name}` is {state}")));
        }
    }
    findings.extend(status::parked_warning(admin).await?.map(|text| Finding::Risk(text.into())));
    Ok(())
}

fn print(out: Output, finding: &Finding) -> Result<(), Problem> {
    let (kind, label, text) = match finding {
        Finding::Fact(text) => ("fact", style("ok  ").green(), text),
        Finding::Risk(text) => ("risk", style("RISK").red().bold(), text),
    };
    match out.json {
        true => out.print_json(&json!({"kind": kind, "text": text})),
        false => out.print(format_args!("{label}  {}", text::line(text))),
    }
}
