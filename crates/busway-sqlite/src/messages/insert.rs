//! Adds messages to queues and lists. The caller has the write lock.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use busway_core::Bytes;
use busway_core::envelope::Envelope;
use busway_core::store::{Answer, GroupedEntry, TimedChange};
use busway_core::transport::{Accepted, Destination, Due, Outgoing};
use sqlx::SqliteConnection;

use crate::database::{MOST_ROWS, Renewals, array, many_rows, micros, now, object};
use crate::records;

const READY: i32 = 0;
const DELAYED: i32 = 2;
const BEHIND: i32 = 3;

/// A message that is ready to be bound. Callers make it before they have the write lock, where
/// they can.
#[derive(Clone)]
pub(crate) struct Entry {
    due: Due,
    key: Option<String>,
    group: Option<String>,
    headers: Arc<str>,
    body: Bytes,
}

impl Entry {
    fn new(due: Due, envelope: &Envelope) -> Self {
        let headers = object(envelope.headers.iter()).into();
        Self { due, key: None, group: None, headers, body: envelope.body.clone() }
    }
}

/// Messages in runs that each go to one place.
pub(crate) struct Sends(Vec<(Route, Vec<Entry>)>);

enum Route {
    Queue(String),
    Subscribers(String),
}

impl Sends {
    pub(crate) fn new(batch: &[Outgoing]) -> Self {
        let runs = batch.chunk_by(|a, b| {
            a.destination == b.destination
                && (a.destination != Destination::Subscribers
                    || a.envelope.message_type() == b.envelope.message_type())
        });
        let runs = runs.map(|run| {
            let event = run[0].envelope.message_type().unwrap_or_default();
            let route = match &run[0].destination {
                Destination::Queue(name) => Route::Queue(name.to_string()),
                Destination::Inbox(name) => Route::Queue(super::inbox(name)),
                Destination::Subscribers => Route::Subscribers(event.into()),
            };
            (route, run.iter().map(|it| Entry::new(it.due, &it.envelope)).collect())
        });
        Self(runs.collect())
    }

    pub(crate) async fn store(
        &self,
        connection: &mut SqliteConnection,
    ) -> sqlx::Result<Vec<Accepted>> {
        let mut subscribers = HashMap::<&str, Vec<String>>::new();
        for (route, _) in &self.0 {
            if let Route::Subscribers(event) = route
                && !subscribers.contains_key(&**event)
            {
                let find =
                    sqlx::query_scalar("SELECT queue FROM busway_subscriptions WHERE event = ?");
                subscribers.insert(event, find.bind(event).fetch_all(&mut *connection).await?);
            }
        }
        let (mut rows, mut answers) = (Vec::new(), Vec::new());
        for (route, entries) in &self.0 {
            let queues = match route {
                Route::Queue(queue) => std::slice::from_ref(queue),
                Route::Subscribers(event) => &subscribers[&**event],
            };
            for queue in queues {
                rows.extend(entries.iter().map(|entry| (&**queue, entry)));
            }
            let answer = if queues.is_empty() { Accepted::NoSubscriber } else { Accepted::Stored };
            answers.extend(std::iter::repeat_n(answer, entries.len()));
        }
        insert(connection, &rows).await?;
        Ok(answers)
    }
}

pub(crate) async fn change_timed(
    connection: &mut SqliteConnection,
    renewals: &Renewals,
    queue: &str,
    changes: &[TimedChange],
) -> sqlx::Result<Vec<Answer>> {
    let (mut answers, mut keys, mut entries) = (Vec::new(), Vec::new(), Vec::new());
    for change in changes {
        let answer = match change.entry().and_then(|entry| entry.guard.as_deref()) {
            Some(guard) => {
                records::apply(connection, renewals, std::slice::from_ref(guard)).await?.remove(0)
            }
            None => Answer::Made,
        };
        if answer == Answer::Made {
            keys.extend(change.key());
            if let Some(entry) = change.entry() {
                let key = entry.key.clone();
                entries.push(Entry { key, ..Entry::new(entry.due, &entry.envelope) });
            }
        }
        answers.push(answer);
    }
    if !keys.is_empty() {
        let cancel = sqlx::query_scalar(include_str!("cancel.sql")).bind(queue).bind(array(keys));
        let removed: Vec<String> = cancel.fetch_all(&mut *connection).await?;
        let removed = BTreeSet::from_iter(removed);
        for (change, answer) in changes.iter().zip(&mut answers) {
            if matches!(change, TimedChange::Cancel(key) if !removed.contains(key)) {
                *answer = Answer::Absent;
            }
        }
    }
    let rows = Vec::from_iter(std::iter::repeat(queue).zip(&entries));
    insert(connection, &rows).await?;
    Ok(answers)
}

pub(crate) async fn append(
    connection: &mut SqliteConnection,
    queue: &str,
    entries: &[GroupedEntry],
) -> sqlx::Result<Vec<Answer>> {
    let groups = array(entries.iter().map(|entry| &entry.group));
    let entries = Vec::from_iter(entries.iter().map(|entry| Entry {
        group: Some(entry.group.clone()),
        ..Entry::new(Due::Now, &entry.envelope)
    }));
    let rows = Vec::from_iter(std::iter::repeat(queue).zip(&entries));
    insert(connection, &rows).await?;
    advance(connection, queue, &groups).await?;
    Ok(vec![Answer::Made; entries.len()])
}

/// Lets the first message of each group in this JSON array be fetched.
pub(super) async fn advance(
    connection: &mut SqliteConnection,
    queue: &str,
    groups: &str,
) -> sqlx::Result<()> {
    let advance = sqlx::query(include_str!("advance.sql")).bind(queue).bind(groups).bind(now());
    advance.execute(connection).await.map(drop)
}

async fn insert(connection: &mut SqliteConnection, rows: &[(&str, &Entry)]) -> sqlx::Result<()> {
    const INSERT: &str = "
        INSERT INTO busway_messages (queue, state, due, at, turn, key, grp, headers, body)
        SELECT column1, column2, column3, column3, column4, column5, column6, column7, column8";
    if rows.is_empty() {
        return Ok(());
    }
    // If the clock was set back, new messages must still go behind those that are ready.
    let queues = array(rows.iter().map(|(queue, _)| *queue).collect::<BTreeSet<_>>());
    let last = sqlx::query_scalar(include_str!("last_ready.sql")).bind(queues);
    let last: Option<i64> = last.fetch_one(&mut *connection).await?;
    let now = now();
    let end = now.max(last.unwrap_or(0));
    for rows in rows.chunks(MOST_ROWS) {
        let mut query = many_rows(INSERT, 8, rows.len());
        for (queue, entry) in rows {
            let due = match entry.due {
                Due::Now => now,
                Due::After(delay) => now + micros(delay),
                Due::At(time) => micros(time.duration_since(UNIX_EPOCH).unwrap_or_default()),
            };
            let (state, due) = match entry.group {
                Some(_) => (BEHIND, now),
                None if due > now => (DELAYED, due),
                None => (READY, end),
            };
            query = query.bind(*queue).bind(state).bind(due).bind(now).bind(&entry.key);
            query = query.bind(&entry.group).bind(Arc::clone(&entry.headers)).bind(&*entry.body);
        }
        query.execute(&mut *connection).await?;
    }
    Ok(())
}
