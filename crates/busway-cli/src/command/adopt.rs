//! `busway adopt`: the messages that a store holds for a bus which is gone.

use busway_core::admin::Admin;
use busway_core::admin::Backlog;
use busway_core::transport::Setup;
use indicatif::HumanCount;
use serde::Serialize;
use serde_json::json;

use super::args::Servers;
use super::output::Column::{Left, Right};
use super::output::{Column, Output};
use super::text;
use crate::names;
use crate::problem::{Kind, Problem};

#[derive(Serialize)]
struct Row {
    bus: String,
    messages: u64,
}

const COLUMNS: &[Column<Row>] = &[
    Left("BUS", |it| it.bus.clone()),
    Right("MESSAGES", |it| HumanCount(it.messages).to_string()),
];

pub(super) async fn list(servers: &Servers, out: Output) -> Result<(), Problem> {
    let backlogs = connect_to_store(servers).await?.backlogs().await?;
    let row = |Backlog { bus, messages }| Row { bus, messages };
    let rows: Vec<_> = backlogs.into_iter().map(row).collect();
    out.rows(&rows, COLUMNS)?;
    out.remark(match rows.len() {
        0 => "No bus has messages in the store.",
        _ => "`busway adopt BUS` moves the messages of a bus that is gone to the one at --url.",
    });
    Ok(())
}

pub(super) async fn run(
    servers: &Servers,
    out: Output,
    from: &str,
    into: Option<&str>,
) -> Result<(), Problem> {
    let in_memory = |url: &str| url.to_ascii_lowercase().starts_with("memory");
    let admin = match into {
        Some(_) => connect_to_store(servers).await?,
        None if servers.url().is_none_or(in_memory) => {
            return Err(Kind::BadInput.because(
                "name the broker that is to have the messages with --url, or a program on \
                 `memory:` with --into memory:PROGRAM",
            ));
        }
        None => servers.connect(Setup::Verify).await?,
    };
    let buses: Vec<_> = admin.backlogs().await?.into_iter().map(|it| it.bus).collect();
    if !buses.iter().any(|bus| bus == from) {
        let hint = names::hint(from, &buses);
        let problem = format_args!("the store has no messages of a bus `{from}`; {hint}");
        return Err(Kind::NotFound.because(problem));
    }
    let moved = match into {
        Some(into) => admin.move_backlog(from, into).await,
        None => admin.adopt(from).await,
    };
    let moved = moved.map_err(Problem::from).map_err(|problem| match problem.kind {
        Kind::Broker => Kind::Broker
            .because(format_args!("{problem}\nSome may have moved. Run this again for the rest.")),
        _ => problem,
    })?;
    let (messages, into) = (text::counted(moved, "message"), into.unwrap_or("this bus"));
    out.result(format_args!("Moved {messages} from {from} to {into}."), json!({"adopted": moved}))
}

/// Leaves the broker alone, which may be gone, unless it is also the store.
async fn connect_to_store(servers: &Servers) -> Result<Admin, Problem> {
    let url = match (servers.store(), servers.url()) {
        (Some(store), _) => store,
        (None, Some(_)) => return servers.connect(Setup::Verify).await,
        (None, None) => {
            return Err(Kind::BadInput.because("name the store with --store or BUSWAY_STORE"));
        }
    };
    let (nothing, store) =
        (busway::open_transport("memory:").await?, busway::open_store(url).await?);
    Ok(Admin::connect(nothing, Some(store), Setup::Verify).await?)
}
