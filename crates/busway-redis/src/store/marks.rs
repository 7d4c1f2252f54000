//! A mark is a key of its own that expires, and holds its claim's owner or `done`.

use busway_core::store::{MarkAction, MarkChange, MarkState};
use busway_core::transport::{BrokerError, BrokerErrorKind};
use redis::{Cmd, RedisWrite, Value};
use uuid::Uuid;
use uuid::fmt::Simple;

use crate::queue::millis;
use crate::server::{Lane, Server, unexpected};

const MARK: &str = include_str!("mark.lua");
const DONE: &[u8] = b"done";

/// A first claim and a success, which are nearly all changes, take a plain SET each. The script
/// does the rest, and whatever a full server refused.
pub(super) async fn change(
    server: &Server,
    changes: &[MarkChange],
) -> Result<Vec<MarkState>, BrokerError> {
    let first = |change| plain(server, change).unwrap_or_else(|| scripted(server, change));
    let replies = server.run(Lane::Send, changes.iter().map(first).collect()).await;

    let mut states = Vec::with_capacity(changes.len());
    let mut unfinished = Vec::new();
    for (place, (change, reply)) in changes.iter().zip(replies).enumerate() {
        let found = match reply {
            Err(error) if error.kind() == BrokerErrorKind::Unavailable => None,
            reply => state(change, &reply?),
        };
        if found.is_none() {
            unfinished.push(place);
        }
        states.push(found);
    }

    let scripts = unfinished.iter().map(|&place| scripted(server, &changes[place])).collect();
    for (&place, reply) in unfinished.iter().zip(server.run(Lane::Send, scripts).await) {
        states[place] = state(&changes[place], &reply?);
    }
    states.into_iter().collect::<Option<_>>().ok_or_else(unexpected)
}

/// `None` means that the owner found its own claim, which is still to be renewed.
fn state(change: &MarkChange, in_the_way: &Value) -> Option<MarkState> {
    match (change.action, in_the_way) {
        (MarkAction::Complete(_), _) => Some(MarkState::Done),
        (_, Value::BulkString(mark)) if mark == DONE => Some(MarkState::Done),
        (_, Value::BulkString(mark)) => (*mark != hex(change.owner)).then_some(MarkState::Busy),
        _ => Some(MarkState::Claimed),
    }
}

fn plain(server: &Server, change: &MarkChange) -> Option<Cmd> {
    let mut set = Cmd::with_capacity(7, server.prefix().len() + 96);
    add_key(set.arg("SET"), server, change);
    match change.action {
        MarkAction::Claim(lease) => {
            set.arg(&hex(change.owner)[..]).arg("NX").arg("GET").arg("PX").arg(millis(lease).max(1))
        }
        MarkAction::Complete(retention) => set.arg(DONE).arg("PX").arg(millis(retention).max(1)),
        MarkAction::Free => return None,
    };
    Some(set)
}

fn scripted(server: &Server, change: &MarkChange) -> Cmd {
    let mut call = redis::cmd("EVAL");
    add_key(call.arg(MARK).arg(1), server, change).arg(&hex(change.owner)[..]);
    match change.action {
        MarkAction::Claim(lease) => call.arg("claim").arg(millis(lease).max(1)),
        MarkAction::Complete(retention) => call.arg("complete").arg(millis(retention).max(1)),
        MarkAction::Free => call.arg("free"),
    };
    call
}

fn add_key<'a>(command: &'a mut Cmd, server: &Server, change: &MarkChange) -> &'a mut Cmd {
    command.write_arg_fmt(format_args!("{}:mark:{}", server.prefix(), change.key.simple()));
    command
}

fn hex(id: Uuid) -> [u8; Simple::LENGTH] {
    let mut text = [0; Simple::LENGTH];
    id.simple().encode_lower(&mut text);
    text
}
