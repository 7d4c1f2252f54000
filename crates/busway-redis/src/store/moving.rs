//! Moves messages from one waiting list to another.
//!
//! Two lists' keys are in different slots of a cluster, so no script can move a message. It is
//! read, written to the new list, and only then removed from the old one.

use busway_core::transport::BrokerError;

use crate::queue::{Queue, catalog, script};
use crate::server::Lane;

const READ: &str = script!("allow-oom", "../queue/info.lua", "move_read.lua");
const WRITE: &str =
    script!("allow-oom", "../queue/append.lua", "../queue/hold.lua", "move_write.lua");
const REMOVE: &str = script!("allow-oom", "move_remove.lua");

/// A message as `move_read.lua` gives it: its place, its id or name, its payload and that one's digest.
type Found = (String, Vec<u8>, Vec<u8>, String);

pub(super) async fn move_waiting(
    source: &Queue,
    target: &Queue,
    max: usize,
) -> Result<usize, BrokerError> {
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
