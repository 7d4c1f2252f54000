//! The names of a store's lists.
//!
//! Each is added to a set as it is opened. Those that version 0.1 left are in no set, and can only
//! be found by a scan. Every worker asks for the lists as it starts, so a server with many keys is
//! scanned at most once a day, and a scan that is cut short goes on from where it was.

use std::collections::BTreeSet;

use busway_core::store::{BrokerError, List};
use redis::cmd;

use super::{LINES, Queue, WAITING};
use crate::server::{Address, Lane, Server, even_if_full, parse};

/// A server with no more keys than this is scanned in a moment.
const FEW_KEYS: u64 = 50_000;
const KEYS_PER_PAGE: usize = 2000;
const SECONDS_BETWEEN_SCANS: u64 = 24 * 60 * 60;

/// It does not wait for replicas, since a bus must be able to start while one is down.
pub(crate) async fn add(list: &Queue) -> Result<(), BrokerError> {
    let add = even_if_full("SADD", &set(&list.server)).arg(&list.name).take();
    list.server.query(Lane::Control, add).await
}

pub(crate) async fn lists(server: &Server) -> Result<Vec<List>, BrokerError> {
    let mut names: BTreeSet<String> =
        server.query(Lane::Control, cmd("SMEMBERS").arg(set(server)).take()).await?;
    for primary in server.primaries().await? {
        scan(server, &primary, &mut names).await?;
    }
    let list = |name: String| match name.strip_prefix(WAITING) {
        Some(timed) => Some(List::Timed(timed.to_owned())),
        None => Some(List::Grouped(name.strip_prefix(LINES)?.to_owned())),
    };
    Ok(names.into_iter().filter_map(list).collect())
}

async fn scan(
    server: &Server,
    primary: &Address,
    names: &mut BTreeSet<String>,
) -> Result<(), BrokerError> {
    let is_large = parse::<u64>(server.call_on(primary, &cmd("DBSIZE")).await)? > FEW_KEYS;
    let progress = format!("{}:scan:{primary}", server.prefix());
    let saved: Option<u64> = server.query(Lane::Control, cmd("GET").arg(&progress).take()).await?;
    // As in SCAN's own replies, a cursor of zero means that the scan has ended.
    let mut cursor = saved.filter(|_| is_large);
    let start = format!("{}:{{", server.prefix());
    let escaped: String = start.chars().flat_map(|c| ['\\', c]).collect();
    while cursor != Some(0) {
        let mut page = cmd("SCAN");
        page.arg(cursor.unwrap_or(0)).arg("MATCH").arg(format!("{escaped}[lw]*.*}}:*"));
        let (next, keys): (u64, Vec<Vec<u8>>) =
            parse(server.call_on(primary, page.arg("COUNT").arg(KEYS_PER_PAGE)).await)?;
        let found = keys.iter().filter_map(|key| {
            Some(str::from_utf8(key).ok()?.strip_prefix(&start)?.rsplit_once("}:")?.0)
        });
        let new = Vec::from_iter(found.filter(|name| names.insert((*name).to_owned())));
        let adds = new.iter().map(|name| even_if_full("SADD", &set(server)).arg(name).take());
        // A user who may only read still gets the answer, and the next search scans again.
        if is_large && server.query_all::<()>(Lane::Control, Vec::from_iter(adds)).await.is_ok() {
            let save =
                even_if_full("SET", &progress).arg((next, "EX", SECONDS_BETWEEN_SCANS)).take();
            let _ = server.query::<()>(Lane::Control, save).await;
        }
        cursor = Some(next);
    }
    Ok(())
}

fn set(server: &Server) -> String {
    format!("{}:lists", server.prefix())
}
