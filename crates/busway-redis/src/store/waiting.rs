//! A waiting list is a queue in which a delayed message may be named by its schedule key. The
//! message loses that name, and can no longer be cancelled, when it moves into the stream.

use std::time::{Duration, UNIX_EPOCH};

use busway_core::store::{Answer, BrokerError, Due, Peek, RecordKey, Scheduled, TimedChange};
use redis::cmd;

use super::named;
use crate::queue::entry::{self, Fields};
use crate::queue::{Calls, DueArg, Names, Queue, script};
use crate::receiver::{RedisReceiver, Repair};
use crate::server::{Lane, is_missing, parse, unexpected};

const CHANGE: &str = script!("", "../queue/hold.lua", "change.lua");
const CHANGE_WHEN_FULL: &str = script!("allow-oom", "../queue/hold.lua", "change.lua");

const KEYED: &str = "key:";
const PAGE: usize = 512;

pub(super) async fn open(
    list: Queue,
    lease: Duration,
    verify_only: bool,
) -> Result<RedisReceiver, BrokerError> {
    if !verify_only {
        list.create().await?;
        return Ok(RedisReceiver::new(list, lease, Repair::ByReceiver));
    }
    match list.verify().await {
        Ok(()) => Ok(RedisReceiver::new(list, lease, Repair::ByCaller)),
        Err(error) if is_missing(&error) => Err(BrokerError::missing(format!(
            "the store has no waiting list `{}`: create it with `busway setup`",
            list.stream
        ))),
        Err(error) => Err(error),
    }
}

pub(super) async fn change(
    list: &Queue,
    changes: &[TimedChange],
) -> Vec<Result<Answer, BrokerError>> {
    const GUARDED: usize = 2;
    let (mut calls, mut names) = ([CHANGE, CHANGE_WHEN_FULL].map(Calls::new), Names::default());
    // For each change, its script and which call of that one has it.
    let (mut guarded, mut places) = (Vec::new(), Vec::with_capacity(changes.len()));
    for change in changes {
        let name = match change.key() {
            Some(key) => [KEYED, key].concat().into_bytes(),
            None => names.next().to_vec(),
        };
        let added = change.entry();
        let due = DueArg(added.map_or(Due::Now, |added| added.due));
        let payload = added.map_or(vec![], |added| entry::pack(entry::fields_of(&added.envelope)));
        if let Some(guard) = added.and_then(|added| added.guard.as_ref()) {
            let RecordKey::Named(key) = &guard.key else {
                return vec![Err(BrokerError::refused("a guard must have a name")); changes.len()];
            };
            let mut call = named::guard(&list.server, key, guard.write.as_ref());
            places.push((GUARDED, guarded.len()));
            guarded.push(call.arg((name, due, payload)).take());
        } else {
            // A cancel frees memory, and a handler cannot finish without storing what it sent.
            let script = usize::from(added.is_none_or(|added| added.envelope.continues_work()));
            calls[script].with_room(list, payload.len()).arg((name, due, payload));
            places.push((script, calls[script].latest()));
        }
    }
    let [refusable, needed] = calls.map(Calls::finish);
    let starts = [0, refusable.len(), refusable.len() + needed.len()];
    let calls = [refusable, needed, guarded].into_iter().flatten().collect();
    let mut replies = list.server.run(Lane::Send, calls).await;
    let of_guarded = replies.split_off(starts[GUARDED]);
    let mut made =
        Vec::from_iter(replies.into_iter().map(|it| parse(it).map(Vec::<bool>::into_iter)));
    let answer = |(script, call): (usize, usize)| {
        if script == GUARDED {
            return named::answer(of_guarded[call].clone());
        }
        let made = made[starts[script] + call].as_mut().map_err(|error| error.clone())?;
        Ok(made.next().ok_or_else(unexpected)?.into())
    };
    places.into_iter().map(answer).collect()
}

pub(super) async fn peek(list: &Queue, which: Peek<'_>) -> Result<Vec<Scheduled>, BrokerError> {
    let (server, mut keyed) = (&list.server, Vec::<(String, f64)>::new());
    if let Some(name) = which.key.map(|key| [KEYED, key].concat()) {
        let read = cmd("ZSCORE").arg(&list.delayed).arg(&name).take();
        keyed.extend(server.query::<Option<f64>>(Lane::Fetch, read).await?.map(|due| (name, due)));
    }
    for start in (0_usize..).step_by(PAGE).take_while(|_| which.key.is_none()) {
        let mut read = cmd("ZRANGE");
        read.arg(&list.delayed).arg(start).arg(start + PAGE - 1).arg("WITHSCORES");
        let page: Vec<(String, f64)> = server.query(Lane::Fetch, read).await?;
        let is_last = page.len() < PAGE;
        keyed.extend(page.into_iter().filter(|(name, _)| name.starts_with(KEYED)));
        if is_last || keyed.len() >= which.max {
            break;
        }
    }
    keyed.truncate(which.max);
    let reads = keyed.iter().map(|(name, _)| cmd("HGET").arg(&list.payloads).arg(name).take());
    let payloads: Vec<Option<Vec<u8>>> =
        server.query_all(Lane::Fetch, Vec::from_iter(reads)).await?;
    let found = keyed.into_iter().zip(payloads).filter_map(|((name, due), payload)| {
        let due = UNIX_EPOCH.checked_add(Duration::from_millis(due as u64))?;
        let envelope = Fields::unpack(&payload?)?.to_envelope();
        Some(Scheduled::new(name[KEYED.len()..].to_owned(), due, envelope))
    });
    Ok(found.collect())
}
