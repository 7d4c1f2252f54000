//! The names of a store's waiting lists and lists of lines.
//!
//! Each is added to a set as it is opened. Those that version 0.1 left are in no set, and can only
//! be found by a scan. A server with many keys is scanned once, since every start asks for them.

use std::collections::BTreeSet;
use std::time::Duration;

use busway_core::transport::BrokerError;
use redis::cmd;
use tokio::time::Instant;

use crate::queue::Queue;
use crate::server::{Address, Lane, Server, even_if_full, parse};

/// A server with no more keys than this is scanned in a moment.
const FEW_KEYS: u64 = 50_000;
const KEYS_PER_PAGE: usize = 2000;
/// How long a quick search scans before it leaves the rest to the next one.
const PATIENCE: Duration = Duration::from_secs(3);
const SCANNED: &str = "done";

/// How hard to look for lists that are not in the set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Search {
    None,
    Quick,
    Thorough,
}

/// It does not wait for replicas, since a bus must be able to start while one is down.
pub(crate) async fn add(list: &Queue) -> Result<(), BrokerError> {
    let add = even_if_full("SADD", &set(&list.server)).arg(&list.name).take();
    list.server.query(Lane::Control, add).await
}

pub(super) async fn names(
    server: &Server,
    search: Search,
) -> Result<BTreeSet<String>, BrokerError> {
    let mut names: BTreeSet<String> =
        server.query(Lane::Control, cmd("SMEMBERS").arg(set(server)).take()).await?;
    if search == Search::None {
        return Ok(names);
    }
    let give_up = Instant::now() + PATIENCE;
    for primary in server.primaries().await? {
        let keys: u64 = parse(server.call_on(&primary, &cmd("DBSIZE")).await)?;
        let mut scan = Scan { server, primary, cursor: 0, found: BTreeSet::new() };
        if keys <= FEW_KEYS || search == Search::Thorough {
            while scan.next_page().await? {}
        } else {
            scan.resume(give_up).await?;
        }
        names.append(&mut scan.found);
    }
    Ok(names)
}

fn set(server: &Server) -> String {
    format!("{}:lists", server.prefix())
}

struct Scan<'a> {
    server: &'a Server,
    primary: Address,
    cursor: u64,
    found: BTreeSet<String>,
}

impl Scan<'_> {
    /// Says whether there are more pages.
    async fn next_page(&mut self) -> Result<bool, BrokerError> {
        let start = format!("{}:{{", self.server.prefix());
        let escaped: String = start.chars().flat_map(|c| ['\\', c]).collect();
        let mut scan = cmd("SCAN");
        scan.arg(self.cursor).arg("MATCH").arg(format!("{escaped}[lw]*.*}}:*"));
        scan.arg("COUNT").arg(KEYS_PER_PAGE);
        let (cursor, keys): (u64, Vec<Vec<u8>>) =
            parse(self.server.call_on(&self.primary, &scan).await)?;
        let names = keys.iter().filter_map(|key| {
            let (name, _part) =
                str::from_utf8(key).ok()?.strip_prefix(&start)?.rsplit_once("}:")?;
            Some(name.to_owned())
        });
        self.found.extend(names);
        self.cursor = cursor;
        Ok(cursor != 0)
    }

    /// Goes on from where the last scan of this primary stopped, and records how far it came.
    async fn resume(&mut self, give_up: Instant) -> Result<(), BrokerError> {
        let (server, primary) = (self.server, self.primary.to_string());
        let progress = format!("{}:scans", server.prefix());
        let saved: Option<String> =
            server.query(Lane::Control, cmd("HGET").arg(&progress).arg(&primary).take()).await?;
        if saved.as_deref() == Some(SCANNED) {
            return Ok(());
        }
        self.cursor = saved.and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
        while self.next_page().await? && Instant::now() < give_up {}

        let reached = if self.cursor == 0 { SCANNED.to_owned() } else { self.cursor.to_string() };
        let add = |name| even_if_full("SADD", &set(server)).arg(name).take();
        let adds: Vec<_> = self.found.iter().map(add).collect();
        // A user who may only read still gets the answer, and the next search scans again.
        if server.query_all::<()>(Lane::Control, adds).await.is_ok() {
            let save = even_if_full("HSET", &progress).arg(primary).arg(reached).take();
            let _ = server.query::<()>(Lane::Control, save).await;
        }
        Ok(())
    }
}
