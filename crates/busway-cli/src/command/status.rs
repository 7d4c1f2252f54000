use std::time::Duration;

use busway_core::admin::Admin;
use busway_core::error::Error;
use indicatif::HumanCount;

use super::output::Column::{Left, Right};
use super::output::{self, Column, Output};
use super::text;
use crate::names;
use crate::problem::{Kind, Problem};
use crate::view::Endpoint;

const UNKNOWN: &str = "unknown";

const COLUMNS: &[Column<Endpoint>] = &[
    Left("ENDPOINT", |it| match (it.paused, it.pausing) {
        (true, _) => format!("{} (paused)", it.name),
        (_, true) => format!("{} (pausing)", it.name),
        _ => it.name.clone(),
    }),
    Right("READY", |it| figure(it.ready)),
    Right("IN FLIGHT", |it| figure(it.in_flight)),
    Right("DELAYED", |it| figure(it.delayed)),
    Right("DEAD", |it| figure(it.dead)),
    Right("OLDEST", |it| match (it.ready, it.oldest_ready_seconds) {
        (Some(0), _) => "-".into(),
        (_, Some(age)) => text::duration(Duration::from_secs_f64(age)),
        (_, None) => UNKNOWN.into(),
    }),
    Right("WORKERS", |it| figure(it.workers.map(|count| count as u64))),
    Right("PER SECOND", |it| {
        it.done_per_second.map_or(UNKNOWN.into(), |rate| format!("{rate:.1}"))
    }),
    Left("SUBSCRIPTIONS", |it| match &it.subscriptions[..] {
        [] => "-".into(),
        events => events.join(", "),
    }),
];

fn figure(count: Option<u64>) -> String {
    count.map_or(UNKNOWN.into(), |count| HumanCount(count).to_string())
}

pub(super) async fn run(admin: &Admin, out: Output, only: Option<String>) -> Result<(), Problem> {
    let mut endpoints: Vec<_> = admin.status().await?.into_iter().map(Endpoint::from).collect();
    if let Some(name) = only {
        names::find_endpoint(admin, &name).await?;
        endpoints.retain(|endpoint| endpoint.name == name);
    }
    out.rows(&endpoints, COLUMNS)?;
    if endpoints.is_empty() {
        out.remark("There are no endpoints. A worker's start or `busway setup` creates them.");
    }
    for Endpoint { name, .. } in endpoints.iter().filter(|it| it.unattended) {
        output::note(format_args!("`{name}` has messages and no worker."));
    }
    if let Some(error) = endpoints.iter().find_map(|it| it.store_error.as_ref()) {
        return Err(Kind::PartlyDone
            .because(format_args!("what waits in the store was not counted: {error}")));
    }
    if let Some(waiting) =
        admin.scheduled_depth().await.ok().and_then(|it| it.delayed).filter(|it| *it > 0)
    {
        out.remark(format_args!(
            "The store holds {} for later.",
            text::counted(waiting as usize, "message")
        ));
    }
    if let Some(parked) = parked_warning(admin).await? {
        output::note(parked);
    }
    let failure =
        |it: &Endpoint| Some(format!("`{}` was not counted: {}", it.name, it.error.as_ref()?));
    let failures: Vec<_> = endpoints.iter().filter_map(failure).collect();
    if failures.is_empty() { Ok(()) } else { Err(Kind::PartlyDone.because(failures.join("\n"))) }
}

/// Parked messages belong to no endpoint, so no count shows them.
pub(super) async fn parked_warning(admin: &Admin) -> Result<Option<&'static str>, Problem> {
    let warning =
        "The store has messages that the broker refused: see `busway dead list --parked`.";
    match admin.parked().limit(1).list().await {
        Err(Error::NeedsStore(_)) => Ok(None),
        parked => Ok(parked?.first().map(|_| warning)),
    }
}
