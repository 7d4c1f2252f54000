//! A long run of numbered messages through random faults and pressure, with an audit at its end.

mod audit;
mod books;
mod havoc;
mod limits;
mod memory;
mod messages;
mod order;
mod plan;
mod pressure;
mod site;
mod stalls;
mod transfers;
mod work;

use std::time::Duration;

use anyhow::Result;
use busway::Error;
use tokio::time::{Instant, sleep};

pub use audit::{Audit, End, Figures};
use memory::MemoryAudit;
pub use order::OrderAudit;
pub use plan::Plan;
use site::Site;
use stalls::StallAudit;
use work::Work;

/// Longer than any broker takes to restart.
const LONGEST_OUTAGE: Duration = Duration::from_secs(240);

/// Runs a soak, prints its audit and says whether it passed.
pub async fn run(plan: Plan) -> Result<bool> {
    let site = Site::open(plan).await?;
    println!("{:<24}{}", "seed", site.seed);
    let passed = match site.plan.transfers {
        Some(count) => transfers::soak(&site, count).await?,
        None => messages::soak(&site).await?,
    };
    println!("{}", if passed { "passed" } else { "FAILED" });
    Ok(passed)
}

/// Waits until nothing is `left`, or until that figure has stood still for the plan's patience.
async fn drain(plan: &Plan, mut left: impl AsyncFnMut() -> Result<u64>) -> Result<()> {
    let patience = Duration::from_secs(plan.patience.into());
    let (mut least, mut since) = (u64::MAX, Instant::now());
    while least > 0 && since.elapsed() < patience {
        sleep(Duration::from_millis(100)).await;
        let latest = left().await?;
        if latest < least {
            (least, since) = (latest, Instant::now());
        }
    }
    Ok(())
}

/// Sends again after an outage, as an application would, so that every message ends up accepted.
async fn until_accepted(send: impl AsyncFn() -> Result<(), Error>) -> Result<()> {
    let began = Instant::now();
    loop {
        match send().await {
            Err(Error::NotSent(_) | Error::SendUnknown(_)) if began.elapsed() < LONGEST_OUTAGE => {
                sleep(Duration::from_millis(200)).await;
            }
            result => return Ok(result?),
        }
    }
}
