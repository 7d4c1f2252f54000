//! The soak of numbered messages.

mod feed;
mod kind;
mod ledger;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use busway::transport::QueueSpec;
use busway::{Bus, DeadLetter, DeadReason, Error, Message};
use feed::Feed;
use ledger::Ledger;
use parking_lot::Mutex;
use tokio::time::{sleep, sleep_until};

use super::havoc::Havoc;
use super::plan::Flaw;
use super::{Site, drain};
use crate::script::{LIMITED, LINE, Line, MAIN, Notice, SIDE, Settings};

const LADDER: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];

pub(super) async fn soak(site: &Arc<Site>) -> Result<bool> {
    let havoc = Havoc::new(site).await?;
    let auditor = crate::connect(&site.url, site.store.as_deref()).await?;
    for name in [MAIN, SIDE] {
        let queue = QueueSpec::new(name).subscribing([Notice::NAME]);
        auditor.admin().declare(&queue).await?;
    }
    havoc.press_from_the_start().await?;
    let sender = havoc.sender().await?;
    let ledger = Arc::new(Mutex::new(Ledger::new()));
    let has_store = !matches!(auditor.admin().scheduled(1).await, Err(Error::NeedsStore(_)));

    let acks_early = site.plan.flaw == Some(Flaw::AcksEarly);
    let line = if site.plan.flaw == Some(Flaw::NoOrder) { Line::Unordered } else { Line::Ordered };
    let line = has_store.then_some(line);
    let limits = has_store.then_some(site.plan.flaw != Some(Flaw::NoLimits));
    let reports = Arc::clone(&ledger);
    let work = async {
        let feed = Feed::new(site, &sender, &ledger, has_store);
        let calm = async {
            sleep_until(feed.end).await;
            havoc.calm();
            havoc.relieved().await;
            Ok(())
        };
        tokio::try_join!(feed.run(), calm, plant_stall(site, &auditor))?;
        drain(&site.plan, async || Ok(ledger.lock().audit.unfinished())).await
    };
    let progress = || {
        let audit = &ledger.lock().audit;
        format!("{} accepted, {} unfinished", audit.figures().accepted, audit.unfinished())
    };
    let result = tokio::select! {
        result = havoc.around(
            |settings| Settings { acks_early, line, limits, ladder: LADDER.into(), ..settings },
            move |run| reports.lock().note_run(run),
            || ledger.lock().waiting(),
            work,
        ) => result,
        never = collect_dead_letters(site, &auditor, &ledger) => match never {},
        never = site.show_progress(progress) => match never {},
    };

    let figures = ledger.lock().audit.figures();
    let keeps_order_and_limits = {
        let Ledger { order, limits, .. } = &*ledger.lock();
        println!("{havoc}\n{figures}\n{order}\n{limits}");
        order.out_of_order() + limits.over_a_limit() == 0
    };
    if figures.lost > 0 {
        for endpoint in [MAIN, SIDE, LINE, LIMITED] {
            site.say(format_args!("{endpoint} has {:?}", auditor.admin().depth(endpoint).await));
        }
    }
    result.context("the soak was cut short, so unfinished messages show as lost")?;
    Ok(figures.pass() && keeps_order_and_limits && havoc.is_withstood())
}

/// If the plan asks for that flaw, pauses one endpoint for well over the time that is allowed.
async fn plant_stall(site: &Site, bus: &Bus) -> Result<()> {
    if site.plan.flaw == Some(Flaw::Stalls) {
        bus.admin().set_paused(SIDE, true).await?;
        sleep(Duration::from_secs(u64::from(site.plan.stall) + 15)).await;
        bus.admin().set_paused(SIDE, false).await?;
    }
    Ok(())
}

/// Removes each dead letter that it has counted, so that those do not pile up either.
async fn collect_dead_letters(
    site: &Arc<Site>,
    bus: &Bus,
    ledger: &Arc<Mutex<Ledger>>,
) -> Infallible {
    loop {
        sleep(Duration::from_secs(2)).await;
        for endpoint in [MAIN, SIDE, LINE, LIMITED] {
            let (ledger, teller) = (Arc::clone(ledger), Arc::clone(site));
            let count = move |letter: &DeadLetter| {
                if letter.reason() != DeadReason::Failed {
                    teller.say(format_args!("{} is dead: {}", letter.id(), letter.error()));
                }
                let numbered = serde_json::from_slice::<Notice>(&letter.envelope().body);
                numbered.map(|numbered| ledger.lock().note_dead(numbered.number)).is_ok()
            };
            if let Err(error) = bus.admin().dead_letters(endpoint).filter(count).purge().await {
                site.whisper(format_args!("cannot read dead letters now: {error}"));
            }
        }
    }
}
