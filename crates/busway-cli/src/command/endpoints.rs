//! Creating endpoints, and changing what reaches them.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use busway_core::admin::Admin;
use busway_core::transport::{QueueSpec, Setup};
use serde_json::json;

use super::args::{Servers, Subscriptions};
use super::output::Output;
use super::{keys, stored};
use crate::names;
use crate::problem::{Kind, Problem};

/// How long `pause` waits for running handlers, and how often it looks.
const PATIENCE: Duration = Duration::from_secs(3);
const LOOK_AGAIN: Duration = Duration::from_millis(200);

pub(super) async fn setup(
    servers: &Servers,
    out: Output,
    endpoints: &[String],
    priorities: bool,
) -> Result<(), Problem> {
    let queues: Vec<_> = endpoints.iter().map(|endpoint| parse_queue(endpoint)).collect();
    queues.iter().try_for_each(Admin::check_queue)?;
    let admin = servers.connect(Setup::Create).await?;
    for queue in &queues {
        admin.declare(queue).await?;
        if priorities {
            admin.declare_priorities(&queue.name).await?;
        }
    }
    // Printed last, so that a closed pipe leaves nothing undone.
    out.remark("What all endpoints share is set up.");
    for queue in &queues {
        report(&admin, out, &queue.name).await?;
    }
    Ok(())
}

fn parse_queue(text: &str) -> QueueSpec {
    let Some((name, events)) = text.split_once('=') else { return QueueSpec::new(text) };
    QueueSpec::new(name).subscribing(events.split(',').map(str::trim))
}

pub(super) async fn subscribe(
    servers: &Servers,
    out: Output,
    Subscriptions { endpoint, events }: Subscriptions,
    force: bool,
) -> Result<(), Problem> {
    let admin = servers.connect(Setup::Verify).await?;
    names::find_endpoint(&admin, &endpoint).await?;
    let known = subscribed_events(&admin).await?;
    for event in events.iter().filter(|event| !force && !known.contains(event)) {
        if let Some(nearest) = names::nearest(event, &known) {
            return Err(Kind::NotFound.because(format_args!(
                "no endpoint subscribes to `{event}` yet; did you mean `{nearest}`? If not, add \
                 --force"
            )));
        }
    }
    declare(servers, out, QueueSpec::new(endpoint).subscribing(events)).await
}

pub(super) async fn unsubscribe(
    servers: &Servers,
    out: Output,
    Subscriptions { endpoint, events }: Subscriptions,
) -> Result<(), Problem> {
    let admin = servers.connect(Setup::Verify).await?;
    let known = names::find_endpoint(&admin, &endpoint).await?.subscribe;
    if let Some(event) = events.iter().find(|event| !known.contains(event)) {
        let hint = names::hint(event, &known);
        let problem = format_args!("`{endpoint}` has no subscription to `{event}`; {hint}");
        return Err(Kind::NotFound.because(problem));
    }
    declare(servers, out, QueueSpec::new(endpoint).unsubscribing(events)).await
}

/// Every event that has a subscriber.
pub(super) async fn subscribed_events(admin: &Admin) -> Result<Vec<String>, Problem> {
    let events = admin.endpoints().await?.into_iter().flat_map(|endpoint| endpoint.subscribe);
    Ok(BTreeSet::from_iter(events).into_iter().collect())
}

async fn declare(servers: &Servers, out: Output, queue: QueueSpec) -> Result<(), Problem> {
    let admin = servers.connect(Setup::Create).await?;
    admin.declare(&queue).await?;
    report(&admin, out, &queue.name).await
}

async fn report(admin: &Admin, out: Output, endpoint: &str) -> Result<(), Problem> {
    let events = names::find_endpoint(admin, endpoint).await?.subscribe;
    let listed = if events.is_empty() { "no events".to_owned() } else { events.join(", ") };
    let json = json!({"name": endpoint, "subscriptions": events});
    out.result(format_args!("{endpoint} subscribes to {listed}."), json)
}

pub(super) async fn peek(
    admin: &Admin,
    out: Output,
    endpoint: &str,
    limit: usize,
) -> Result<(), Problem> {
    names::find_endpoint(admin, endpoint).await?;
    let waiting = admin.waiting(endpoint, limit + 1).await?;
    let messages = Vec::from_iter(waiting.iter().map(|it| &it.envelope));
    stored::list(out, messages, limit, keys::MESSAGES, "messages ready in its queue")
}

pub(super) async fn pause(
    admin: &Admin,
    out: Output,
    endpoint: &str,
    paused: bool,
) -> Result<(), Problem> {
    names::find_endpoint(admin, endpoint).await?;
    admin.set_paused(endpoint, paused).await?;
    let pausing = paused && is_still_pausing(admin, endpoint).await?;
    let state = match (paused, pausing) {
        (false, _) => "resumed.",
        (true, false) => "paused.",
        (true, true) => "pausing: its handlers are finishing. `busway status` says when they have.",
    };
    let json = json!({"name": endpoint, "paused": paused && !pausing, "pausing": pausing});
    out.result(format_args!("{endpoint} is {state}"), json)
}

async fn is_still_pausing(admin: &Admin, endpoint: &str) -> Result<bool, Problem> {
    let start = Instant::now();
    loop {
        // The first look waits too, since a worker may be fetching as the news reaches it.
        tokio::time::sleep(LOOK_AGAIN).await;
        let pausing = admin.status().await?.iter().any(|it| it.name == endpoint && it.pausing);
        if !pausing || start.elapsed() >= PATIENCE {
            return Ok(pausing);
        }
    }
}
