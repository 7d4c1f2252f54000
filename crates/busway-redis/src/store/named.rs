//! The named records of one kind and scope share a hash of versions, a hash of values and a sorted
//! set of expiries. Those are in the slot of the waiting list that has the scope's name, so that
//! one script can change both.

use std::sync::Arc;

use busway_core::store::{
    Answer, BrokerError, Page, Record, RecordChange, RecordKey, RecordName, Scan, Scanned, Write,
};
use redis::Cmd;

use crate::queue::{Queue, key, millis, script};
use crate::server::{Lane, Reply, Server, parse, unexpected};

const CHANGE: &str = script!("allow-oom", "named.lua", "named_change.lua");
const GUARD: &str = script!("allow-oom", "../queue/hold.lua", "named.lua", "named_guard.lua");
const SCAN: &str = script!("no-writes", "named.lua", "named_scan.lua");

/// Makes changes to records of one kind and scope.
pub(super) fn change(server: &Arc<Server>, changes: &[RecordChange]) -> Cmd {
    let mut call = None;
    for RecordChange { key, write, .. } in changes {
        if let RecordKey::Named(key) = key {
            let call = call.get_or_insert_with(|| eval(server, CHANGE, key.kind, &key.scope));
            describe(call, key, write.as_ref());
        }
    }
    call.unwrap_or_default()
}

/// The call that adds a message if `write` is made, ready for the message.
pub(super) fn guard(server: &Arc<Server>, key: &RecordName, write: Option<&Write>) -> Cmd {
    describe(&mut eval(server, GUARD, key.kind, &key.scope), key, write).take()
}

fn describe<'a>(call: &'a mut Cmd, key: &RecordName, write: Option<&Write>) -> &'a mut Cmd {
    let or_empty = |number: Option<u128>| number.map(|it| it.to_string()).unwrap_or_default();
    call.arg(&key.name)
        .arg(or_empty(write.and_then(|write| write.expected)))
        .arg(or_empty(write.map(|write| write.record.version)))
        .arg(write.map_or("", |write| &write.record.value))
        .arg(or_empty(write.and_then(|write| Some(millis(write.life?).into()))))
}

pub(super) fn answer(reply: Reply) -> Result<Answer, BrokerError> {
    Ok(match parse::<Option<Vec<String>>>(reply)?.as_deref() {
        None => Answer::Made,
        Some([version, value]) => Answer::Found(record(version, value)?),
        Some(_) => Answer::Absent,
    })
}

pub(super) async fn scan(server: &Arc<Server>, scan: &Scan<'_>) -> Result<Page, BrokerError> {
    let Some(scope) = scan.scope.filter(|_| !scan.stalest) else {
        return Err(BrokerError::refused("Redis scans records one scope at a time, in no order"));
    };
    let mut call = eval(server, SCAN, scan.kind, scope);
    call.arg(scan.after.as_deref().unwrap_or("0")).arg(scan.max.clamp(1, 1000));
    let page: Vec<String> = server.query(Lane::Fetch, call).await?;
    let (cursor, fields) = page.split_first().ok_or_else(unexpected)?;
    let records = fields.as_chunks().0.iter().map(|[name, version, value]| {
        Ok(Scanned::new(scope.to_owned(), name.clone(), record(version, value)?, None))
    });
    let records = records.collect::<Result<_, BrokerError>>()?;
    Ok(Page::new(records, (cursor != "0").then(|| cursor.clone())))
}

fn eval(server: &Arc<Server>, script: &str, kind: &str, scope: &str) -> Cmd {
    let mut list = Queue::waiting(server, scope);
    // Version 0.1 kept the versions of this one kind, under this key.
    let base = if kind == "ticks" { kind.to_owned() } else { format!("records.{kind}") };
    let parts = ["", ".values", ".expiries"];
    list.more_keys = parts.map(|part| key(server, &list.name, &[&base, part].concat())).into();
    list.eval(script)
}

fn record(version: &str, value: &str) -> Result<Record, BrokerError> {
    Ok(Record::new(version.parse().map_err(|_| unexpected())?, value))
}
