//! Changing and showing single lines.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::{Duration, UNIX_EPOCH};

use busway_core::store::{Answer, BrokerError, GroupChange, Peek, Scheduled};
use redis::cmd;

use super::{Lines, entry};
use crate::queue::entry::{EntryId, Fields};
use crate::queue::{Calls, script};
use crate::server::Lane;

const CHANGE: &str = script!("allow-oom", "../queue/hold.lua", "line.lua", "change.lua");
const PEEK: &str = script!("no-writes", "../queue/hold.lua", "line.lua", "peek.lua");

impl Lines {
    pub(crate) async fn change(&self, changes: &[GroupChange]) -> Result<Vec<Answer>, BrokerError> {
        let mut calls = Calls::new(CHANGE);
        for change in changes {
            let (action, key, id, more) = match change {
                // No line has a NUL for its key, so a receipt from another line changes nothing.
                GroupChange::Advance { group, first, more } => {
                    let key = if first.token() == Some(group) { group } else { "\0" };
                    ("advance", key, first.entry, *more)
                }
                GroupChange::Wake(group) => ("wake", &**group, 0, 0),
                GroupChange::Clear(group) => ("clear", &**group, 0, 0),
            };
            calls.with_room(&self.0, 0).arg((action, key, EntryId(id), more));
        }
        let found: Vec<Vec<bool>> = self.0.server.query_all(Lane::Control, calls.finish()).await?;
        Ok(found.into_iter().flatten().map(Answer::from).collect())
    }

    pub(crate) async fn peek(&self, which: Peek<'_>) -> Result<Vec<Scheduled>, BrokerError> {
        let key = which.key.unwrap_or_default();
        if which.counts_groups {
            return self.longest(key, which.max).await;
        }
        let read = self.0.eval(PEEK).arg((key, which.max)).take();
        let found: Vec<(u64, Vec<u8>)> = self.0.server.query(Lane::Fetch, read).await?;
        let shown = found.into_iter().filter_map(|(due, payload)| {
            let mut envelope = Fields::unpack(&payload)?.to_envelope();
            let key = entry::unwrap(&mut envelope);
            Some(Scheduled::new(key, UNIX_EPOCH + Duration::from_millis(due), envelope))
        });
        Ok(shown.collect())
    }

    async fn longest(&self, text: &str, max: usize) -> Result<Vec<Scheduled>, BrokerError> {
        let (mut cursor, mut longest) = (None, BTreeSet::new());
        while cursor != Some(0) {
            let mut page = cmd("HSCAN");
            page.arg(&self.0.more_keys[0]).arg((cursor.unwrap_or(0), "COUNT", 2000));
            let (next, lines): (u64, Vec<(String, String)>) =
                self.0.server.query(Lane::Fetch, page).await?;
            cursor = Some(next);
            for (key, span) in lines {
                if !key.starts_with('\0') && key.contains(text) {
                    longest.insert((Reverse(length(&span).unwrap_or(1)), key));
                    (longest.len() > max).then(|| longest.pop_last());
                }
            }
        }
        Ok(longest.into_iter().map(|(Reverse(count), key)| Scheduled::group(key, count)).collect())
    }
}

/// How many messages a line has, given the numbers that `line.lua` keeps for it.
fn length(span: &str) -> Option<u64> {
    let (from, to) = span.split_once(' ')?;
    Some(to.parse::<i64>().ok()?.abs_diff(from.parse().ok()?) + 1)
}
