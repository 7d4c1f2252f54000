//! The workers that are running, and endpoints whose workers are gone for good.

use busway_core::admin::Admin;
use busway_core::error::Error;
use busway_core::roster::{RunningWorker, Serving};
use busway_core::transport::Setup;
use serde_json::json;

use super::args::Servers;
use super::output::Column::{self, Left};
use super::output::Output;
use super::{confirm, stored, text};
use crate::names;
use crate::problem::{Kind, Problem};

const COLUMNS: &[Column<RunningWorker>] = &[
    Left("PROCESS", |it| it.process.clone()),
    Left("VERSION", |it| it.version.clone().unwrap_or("-".into())),
    Left("STARTED", |it| text::from_now(it.started.into())),
    Left("ENDPOINTS", |it| Vec::from_iter(it.endpoints.iter().map(|it| &*it.name)).join(", ")),
];

pub(super) async fn list(admin: &Admin, out: Output) -> Result<(), Problem> {
    stored::list(out, admin.workers().await?, usize::MAX, COLUMNS, "workers")
}

/// How each worker of an endpoint serves it. Without a store, none is known.
pub(super) async fn serving(admin: &Admin, endpoint: &str) -> Result<Vec<Serving>, Problem> {
    let workers = match admin.workers().await {
        Err(Error::NeedsStore(_)) => Vec::new(),
        workers => workers?,
    };
    Ok(workers.into_iter().flat_map(|it| it.endpoints).filter(|it| it.name == endpoint).collect())
}

pub(super) async fn retire(
    servers: &Servers,
    out: Output,
    endpoint: &str,
    yes: bool,
) -> Result<(), Problem> {
    let admin = servers.connect(Setup::Verify).await?;
    names::find_endpoint(&admin, endpoint).await?;
    let (workers, depth) = (serving(&admin, endpoint).await?.len(), admin.depth(endpoint).await?);
    if workers > 0 || depth.in_flight > Some(0) {
        return Err(
            Kind::Risky.because(format_args!("`{endpoint}` still has a worker: stop that first"))
        );
    }
    if !yes {
        let (ready, dead) = (depth.ready as usize, depth.dead as usize);
        let (ready, dead) = (text::counted(ready, "message"), text::counted(dead, "dead letter"));
        confirm::deletion(format_args!(
            "the subscriptions of {endpoint}, with {ready} and {dead},"
        ))?;
    }
    let deleted = servers.connect(Setup::Create).await?.retire(endpoint).await?;
    let sentence =
        format!("Retired {endpoint}, and deleted {}.", text::counted(deleted, "message"));
    out.result(sentence, json!({"retired": endpoint, "deleted": deleted}))
}
