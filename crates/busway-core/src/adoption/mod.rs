//! Finds the messages that a store still holds for a broker that has been replaced, and moves them
//! to the bus of the new one.

mod presence;

use std::collections::BTreeMap;
use std::time::Duration;

use crate::backend::deadline::{self, within};
use crate::gateway::StoreHandle;
use crate::store::{BrokerError, Finding, List};

pub(crate) use presence::stay_present;

const MOVED_AT_ONCE: usize = 1000;

/// What one bus has in a store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backlog {
    /// The [name](crate::transport::Identity::name) of its broker.
    pub bus: String,
    /// How many messages it has: waiting, parked, or queued by partition key.
    pub messages: u64,
}

/// The backlog of each bus that has one, apart from `except`.
pub(crate) async fn backlogs(
    store: &StoreHandle,
    except: Option<&str>,
) -> Result<Vec<Backlog>, BrokerError> {
    let mut counts = BTreeMap::<String, u64>::new();
    for list in within(deadline::CALL, store.backend().queues()).await? {
        if Some(bus_of(&list)) != except {
            let depth = within(deadline::CALL, store.backend().depth(&list)).await?;
            *counts.entry(bus_of(&list).to_owned()).or_default() += depth.unfinished() + depth.dead;
        }
    }
    counts.retain(|_, messages| *messages > 0);
    Ok(counts.into_iter().map(|(bus, messages)| Backlog { bus, messages }).collect())
}

/// Moves every list of the bus `from` to the bus `to`, and says how many messages that was.
pub(crate) async fn move_lists(
    store: &StoreHandle,
    from: &str,
    to: &str,
) -> Result<usize, BrokerError> {
    let (store, mut moved) = (store.backend(), 0);
    for source in within(deadline::SETUP, store.queues()).await? {
        let target = match &source {
            _ if bus_of(&source) != from => continue,
            List::Timed(_) => List::Timed(to.to_owned()),
            List::Grouped(name) => List::Grouped([to, &name[from.len()..]].concat()),
        };
        let step = || within(deadline::SETUP, store.move_messages(&source, &target, MOVED_AT_ONCE));
        while let more @ 1.. = step().await? {
            moved += more;
        }
    }
    Ok(moved)
}

/// A finding for each other bus that has messages here, which is a risk if nothing relays them.
pub(crate) async fn findings(store: &StoreHandle) -> Result<Vec<Finding>, BrokerError> {
    let mut findings = Vec::new();
    for Backlog { bus, messages } in backlogs(store, Some(store.bus())).await? {
        let held = format!("the store holds {messages} messages of the bus {bus:?}");
        findings.push(match presence::is_present(store, &bus).await? {
            true => Finding::Fact(format!("{held}, which was running a moment ago")),
            false => Finding::Risk(format!(
                "{held}, and nothing relays them. If {:?} has replaced that broker, move them over \
                 with `busway adopt`",
                store.bus()
            )),
        });
    }
    Ok(findings)
}

/// Logs those risks now, and again once a just-stopped bus's presence claim has expired.
pub(crate) async fn warn_of_orphans(store: &StoreHandle) {
    let mut warned = Vec::new();
    for wait in [Duration::ZERO, presence::renewal(store) * 4] {
        tokio::time::sleep(wait).await;
        for finding in findings(store).await.unwrap_or_default() {
            if let Finding::Risk(risk) = finding
                && !warned.contains(&risk)
            {
                tracing::warn!("{risk}");
                warned.push(risk);
            }
        }
    }
}

/// A waiting list is named after its bus, and a grouped list is named `BUS/NAME`.
fn bus_of(list: &List) -> &str {
    match list {
        List::Timed(bus) => bus,
        List::Grouped(name) => name.rsplit_once('/').map_or("", |(bus, _)| bus),
    }
}
