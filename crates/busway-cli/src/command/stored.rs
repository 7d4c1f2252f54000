//! What the store holds: scheduled messages and sagas.

use std::collections::BTreeSet;

use busway_core::admin::Admin;
use serde::Serialize;
use serde_json::json;

use super::output::Column::Left;
use super::output::{self, Column, Output};
use super::text;
use crate::names;
use crate::problem::{Kind, Problem};
use crate::view::{Saga, Waiting, indent};

/// How many rows are read to find the name that was meant.
const SEARCHED_FOR_A_HINT: usize = 200;

const SCHEDULED: &[Column<Waiting>] = &[
    Left("KEY", |it| {
        format!("{}{}", it.key, if it.saga_timeout { " (a saga's timeout)" } else { "" })
    }),
    Left("DUE", |it| format!("{:.0} ({})", it.due.0, text::from_now(it.due))),
    Left("TYPE", |it| it.message.message_type.clone().unwrap_or_default()),
    Left("TO", |it| it.endpoint.clone().unwrap_or("its subscribers".into())),
];

const SAGAS: &[Column<Saga>] = &[
    Left("SAGA", |it| it.name.clone()),
    Left("KEY", |it| it.key.clone()),
    Left("UPDATED", |it| text::from_now(it.updated)),
    Left("RECORD", |it| text::cut(&it.record, 100)),
];

pub(super) async fn scheduled(admin: &Admin, out: Output, limit: usize) -> Result<(), Problem> {
    list(out, admin.scheduled(limit + 1).await?, limit, SCHEDULED, "scheduled messages")
}

pub(super) async fn cancel(admin: &Admin, out: Output, key: &str) -> Result<(), Problem> {
    if admin.cancel(key).await? {
        return out.result(format_args!("Cancelled {key}."), json!({"cancelled": key}));
    }
    Err(not_waiting(admin, key).await?)
}

pub(super) async fn run_now(admin: &Admin, out: Output, key: &str) -> Result<(), Problem> {
    let Some(message) = admin.scheduled_under(key).await? else {
        return Err(not_waiting(admin, key).await?);
    };
    admin.run_now(message).await?;
    out.result(format_args!("{key} is due now."), json!({"due_now": key}))
}

async fn not_waiting(admin: &Admin, key: &str) -> Result<Problem, Problem> {
    let waiting = admin.scheduled(SEARCHED_FOR_A_HINT).await?;
    let keys: Vec<_> = waiting.into_iter().map(|waiting| waiting.key).collect();
    let nearest = names::nearest(key, &keys).map(|key| format!(" (the nearest key is `{key}`)"));
    Ok(Kind::NotFound.because(format_args!(
        "no message waits under `{key}`{}: it has left, was cancelled, or was never in this store",
        nearest.unwrap_or_default()
    )))
}

pub(super) async fn saga(admin: &Admin, out: Output, name: &str, key: &str) -> Result<(), Problem> {
    let missing =
        || Kind::NotFound.because(format_args!("no saga `{name}` is running under `{key}`"));
    let record = admin.saga(name, key).await?.ok_or_else(missing)?;
    if out.json {
        return out.print_json(&json!({"name": name, "key": key, "record": record}));
    }
    out.print(text::lines(&indent(&record), ""))
}

pub(super) async fn sagas(
    admin: &Admin,
    out: Output,
    name: Option<String>,
    limit: usize,
) -> Result<(), Problem> {
    let sagas = admin.sagas(name.as_deref(), limit + 1).await?;
    if let Some(name) = name.filter(|_| sagas.is_empty()) {
        let others = admin.sagas(None, SEARCHED_FOR_A_HINT).await?;
        let known = Vec::from_iter(BTreeSet::from_iter(others.into_iter().map(|it| it.id.name)));
        if let Some(nearest) = names::nearest(&name, &known) {
            let problem = format_args!("no saga `{name}` is running; did you mean `{nearest}`?");
            return Err(Kind::NotFound.because(problem));
        }
    }
    list(out, sagas, limit, SAGAS, "unfinished sagas")
}

/// `found` has one more than `limit` if there are more.
pub(super) fn list<T: Serialize>(
    out: Output,
    found: Vec<impl Into<T>>,
    limit: usize,
    columns: &[Column<T>],
    what: &str,
) -> Result<(), Problem> {
    let count = found.len();
    out.rows(&Vec::from_iter(found.into_iter().take(limit).map(Into::into)), columns)?;
    if count == 0 {
        out.remark(format_args!("There are no {what}."));
    } else if count > limit {
        output::note(format_args!("There are more than these {limit}: raise --limit."));
    }
    Ok(())
}
