//! What each bus has in the store, and moving that to another bus.
//!
//! Two buses' keys are in different slots of a cluster, so no script can move a message. It is
//! read, written to the new bus, and only then removed from the old one.

pub(crate) mod catalog;

use std::collections::BTreeMap;
use std::sync::Arc;

use busway_core::store::Backlog;
use busway_core::transport::BrokerError;
use redis::{Value, cmd};

use crate::lines::List;
use crate::queue::{Calls, LINES, Queue, WAITING, script};
use crate::server::{Lane, Server};
use catalog::Search;

const COUNT: &str = script!("no-writes", "../queue/info.lua", "count.lua");
const READ: &str = script!("allow-oom", "../queue/info.lua", "read.lua");
const WRITE: &str = script!("allow-oom", "../queue/append.lua", "../queue/hold.lua", "write.lua");
const REMOVE: &str = script!("allow-oom", "remove.lua");
const MERGE_TICKS: &str = script!("allow-oom", "merge_ticks.lua");

/// A script holds up the whole server, so one step moves no more than this many.
const MOST_PER_STEP: usize = 512;

pub(crate) async fn list(server: &Arc<Server>) -> Result<Vec<Backlog>, BrokerError> {
    let (mut buses, mut counts) = (Vec::new(), Vec::new());
    for name in catalog::names(server, Search::Quick).await? {
        let (bus, list) = match (name.strip_prefix(WAITING), split_lines(&name)) {
            (Some(bus), _) => (bus, Queue::new(server, &name)),
            (_, Some((bus, _))) => (bus, Queue::with_lines(server, &name)),
            _ => continue,
        };
        buses.push(bus.to_owned());
        counts.push(list.eval(COUNT));
    }
    let mut totals = BTreeMap::<String, u64>::new();
    for (bus, count) in buses.into_iter().zip(server.query_all::<u64>(Lane::Control, counts).await?)
    {
        *totals.entry(bus).or_default() += count;
    }
    totals.retain(|_, messages| *messages > 0);
    Ok(totals.into_iter().map(|(bus, messages)| Backlog { bus, messages }).collect())
}

/// Takes one step of a move, and says how many messages that moved.
pub(crate) async fn move_some(
    server: &Arc<Server>,
    from: &str,
    to: &str,
    max: usize,
) -> Result<usize, BrokerError> {
    if from == to {
        return Ok(0);
    }
    let max = max.clamp(1, MOST_PER_STEP);
    let (source, target) = (Queue::waiting(server, from), Queue::waiting(server, to));
    let moved = move_waiting(&source, &target, max).await?;
    if moved > 0 {
        return Ok(moved);
    }
    for search in [Search::None, Search::Thorough] {
        for name in catalog::names(server, search).await? {
            let Some((_, list)) = split_lines(&name).filter(|(bus, _)| *bus == from) else {
                continue;
            };
            let lines_of = |bus| List::new(server, &format!("{bus}/{list}"));
            let moved = lines_of(from).move_to(&lines_of(to), max).await?;
            if moved > 0 {
                return Ok(moved);
            }
        }
    }
    move_ticks(&source, &target).await.map(|()| 0)
}

/// The bus that a list of lines belongs to, and the list's own name.
fn split_lines(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix(LINES)?.rsplit_once('/')
}

/// A message as `read.lua` gives it: its place, its id or name, its payload and that one's digest.
type Found = (String, Vec<u8>, Vec<u8>, String);

async fn move_waiting(source: &Queue, target: &Queue, max: usize) -> Result<usize, BrokerError> {
    let server = &source.server;
    let found: Vec<Found> = server.query(Lane::Fetch, source.eval(READ).arg(max).take()).await?;
    if found.is_empty() {
        return Ok(0);
    }
    let (mut write, mut remove) = (target.eval(WRITE), source.eval(REMOVE));
    for (place, name, payload, digest) in &found {
        write.arg((place, name, payload));
        remove.arg((place, name, digest));
    }
    catalog::add(target).await?;
    server.query::<()>(Lane::Send, write).await?;
    server.query::<()>(Lane::Send, remove).await?;
    Ok(found.len())
}

async fn move_ticks(source: &Queue, target: &Queue) -> Result<(), BrokerError> {
    let server = &source.server;
    let ticks: BTreeMap<String, String> =
        server.query(Lane::Control, cmd("HGETALL").arg(&source.ticks).take()).await?;
    let mut merges = Calls::new(MERGE_TICKS);
    for (field, value) in &ticks {
        merges.with_room(target, value.len()).arg(field).arg(value);
    }
    server.query_all::<Value>(Lane::Send, merges.finish()).await?;
    server.query(Lane::Send, cmd("DEL").arg(&source.ticks).take()).await
}
