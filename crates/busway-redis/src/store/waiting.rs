//! A waiting list is a queue in which a delayed message may be named by its key. It gives up the
//! name, and so the key, as it moves into the stream.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use busway_core::envelope::Envelope;
use busway_core::store::{Scheduled, WaitingChange};
use busway_core::transport::{BrokerError, Destination, Due, Outgoing};
use redis::cmd;

use crate::queue::entry::{self, Fields};
use crate::queue::{Calls, DueArg, Names, Queue, script};
use crate::receiver::{RedisReceiver, Repair, is_missing};
use crate::server::{Lane, parse, unexpected};

const CHANGE: &str = script!("", "../queue/hold.lua", "change.lua");
const CHANGE_WHEN_FULL: &str = script!("allow-oom", "../queue/hold.lua", "change.lua");
const RULE: &str = script!("allow-oom", "rule.lua");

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
    changes: &[WaitingChange],
) -> Vec<Result<bool, BrokerError>> {
    let (mut calls, mut names) = ([CHANGE, CHANGE_WHEN_FULL].map(Calls::new), Names::default());
    // For each change, its script and which call of that one has it.
    let mut places = Vec::with_capacity(changes.len());
    let mut name_for = |key: Option<&String>| match key {
        Some(key) => [KEYED, key].concat().into_bytes(),
        None => names.next().to_vec(),
    };
    let pack = |envelope: &Envelope| entry::pack(entry::fields_of(envelope));

    for change in changes {
        let (action, name, due, payload, schedule) = match change {
            WaitingChange::Add { key, due, envelope } => {
                ("add", name_for(key.as_ref()), *due, pack(envelope), "")
            }
            WaitingChange::Cancel { key } => ("cancel", name_for(Some(key)), Due::Now, vec![], ""),
            WaitingChange::Tick { name, tick, envelope } => {
                ("tick", name_for(None), Due::At(*tick), pack(envelope), name.as_str())
            }
        };
        let script = usize::from(passes_when_full(change));
        let call = calls[script].with_room(list, payload.len());
        call.arg((action, name, DueArg(due), payload, schedule));
        places.push((script, calls[script].latest()));
    }
    let calls = calls.map(Calls::finish);
    let starts = [0, calls[0].len()];
    let replies = list.server.run(Lane::Send, calls.into_iter().flatten().collect()).await;
    let mut answers: Vec<_> =
        replies.into_iter().map(|reply| parse(reply).map(Vec::<bool>::into_iter)).collect();
    let answer = |(script, call): (usize, usize)| match &mut answers[starts[script] + call] {
        Ok(answers) => answers.next().ok_or_else(unexpected),
        Err(error) => Err(error.clone()),
    };
    places.into_iter().map(answer).collect()
}

/// Whether a full server takes the change. A cancel frees memory, a worker cannot start without
/// offering its ticks, and a handler cannot finish without storing what it sent.
fn passes_when_full(change: &WaitingChange) -> bool {
    let WaitingChange::Add { due, envelope, .. } = change else { return true };
    let (destination, envelope) = (Destination::Subscribers, envelope.clone());
    Outgoing { destination, due: *due, envelope }.continues_work()
}

pub(super) async fn record_rule(
    list: &Queue,
    name: &str,
    rule: &str,
    latest: SystemTime,
) -> Result<(), BrokerError> {
    let record = list.eval(RULE).arg((name, rule, DueArg(Due::At(latest)))).take();
    list.server.query(Lane::Send, record).await
}

pub(super) async fn scheduled(list: &Queue, max: usize) -> Result<Vec<Scheduled>, BrokerError> {
    let mut found = Vec::new();
    for start in (0_usize..).step_by(PAGE) {
        let mut read = cmd("ZRANGE");
        read.arg(&list.delayed).arg(start).arg(start + PAGE - 1).arg("WITHSCORES");
        let page: Vec<(String, f64)> = list.server.query(Lane::Fetch, read).await?;

        let keyed = page.iter().filter(|(name, _)| name.starts_with(KEYED));
        let keyed: Vec<_> = keyed.take(max - found.len()).collect();
        let reads = keyed.iter().map(|(name, _)| cmd("HGET").arg(&list.payloads).arg(name).take());
        let reads: Vec<_> = reads.collect();
        let payloads: Vec<Option<Vec<u8>>> = list.server.query_all(Lane::Fetch, reads).await?;

        found.extend(keyed.into_iter().zip(payloads).filter_map(|((name, due), payload)| {
            Some(Scheduled {
                key: name[KEYED.len()..].to_owned(),
                due: UNIX_EPOCH.checked_add(Duration::from_millis(*due as u64))?,
                envelope: Fields::unpack(&payload?)?.to_envelope(),
            })
        }));
        if page.len() < PAGE || found.len() >= max {
            break;
        }
    }
    Ok(found)
}
