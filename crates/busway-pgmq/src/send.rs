mod key_order;

use busway_core::store::Connection;
use busway_core::transport::{Accepted, BrokerError, BrokerErrorKind, Destination, Outgoing};
use busway_postgres::database::{
    Database, Jsonb, Lane, Query, STATEMENT_BYTES, due_at, statements,
};
use busway_postgres::queue::SpelledHeaders;
use busway_postgres::sqlx::{self, postgres::PgBindIterExt};

use crate::{body, names};
use key_order::{Results, splits_a_key};

type Sent = Result<Accepted, BrokerError>;

const SEND: &str = "CALL busway.send_batch($1, $2, $3, $4, $5, $6, $7)";
/// Stores nothing if any queue is missing, since the cast of its name then fails the statement.
const SEND_ALL_OR_NONE: &str = "SELECT copies, missing, \
    ARRAY(SELECT ('pgmq.' || quote_ident('q_' || unnest(missing)))::regclass) \
    FROM busway.enqueue_batch($1, $2, $3, $4, $5, $6, $7)";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Target<'a> {
    Queue(&'a str),
    SubscribersOf(&'a str),
}

#[derive(Clone, Copy)]
struct Entry<'a> {
    route: Target<'a>,
    /// Its place in the batch.
    place: usize,
    message: &'a Outgoing,
}

/// Stores the batch's parts one after another, so that a message that fails can hold back the later
/// ones with its key.
pub(crate) async fn send(database: &Database, batch: &[Outgoing]) -> Vec<Sent> {
    let mut results = Results::new(batch);
    let mut entries = entries(batch);
    entries.retain(|entry| {
        let checked = body::check(&entry.message.envelope.body);
        checked.map_err(|error| results.record(entry, Err(error))).is_ok()
    });

    let mut parts = vec![entries];
    while let Some(mut part) = parts.pop() {
        part.retain(|entry| results.failed_before(entry).is_none());
        let bytes: usize = part.iter().map(|entry| entry.message.envelope.size()).sum();
        if part.is_empty() {
            continue;
        } else if bytes <= STATEMENT_BYTES || part.len() == 1 {
            let Err(error) = store(database, &mut part, &mut results).await else { continue };
            // The server does not say which message failed, so split the batch to find it.
            let may_be_one = match error.kind() {
                BrokerErrorKind::Missing => splits_a_key(&part),
                kind => kind == BrokerErrorKind::Refused && part.len() > 1,
            };
            if !may_be_one {
                part.iter().for_each(|entry| results.record(entry, Err(error.clone())));
                continue;
            }
        }
        part.sort_unstable_by_key(|entry| entry.place);
        let second = part.split_off(part.len() / 2);
        parts.extend([second, part]);
    }
    results.finish(batch)
}

pub(crate) async fn send_in(
    database: &Database,
    connection: &mut Connection,
    batch: &[Outgoing],
) -> Result<(), BrokerError> {
    const SQL: &str = "SELECT missing FROM busway.enqueue_batch($1, $2, $3, $4, $5, $6, $7) \
                       WHERE busway.database_id() = $8";
    batch.iter().try_for_each(|message| body::check(&message.envelope.body))?;
    for part in statements(batch, |message| message.envelope.size()) {
        let mut entries = entries(part);
        entries.sort_by_key(|entry| entry.route);
        let (missing,): (Vec<Option<String>>,) =
            database.join(Some(connection), "send", || query(SQL, &entries)).await?;
        if let Some(queue) = missing.iter().flatten().next() {
            return Err(no_queue(database, queue));
        }
    }
    Ok(())
}

/// Stores `entries` in one statement, and writes down what became of each.
async fn store<'a>(
    database: &Database,
    entries: &mut [Entry<'a>],
    results: &mut Results<'a>,
) -> Result<(), BrokerError> {
    entries.sort_unstable_by_key(|entry| (entry.route, entry.place));
    let query = query(if splits_a_key(entries) { SEND_ALL_OR_NONE } else { SEND }, entries);
    let (copies, missing): (Vec<i32>, Vec<Option<String>>) =
        database.row(Lane::Writes, "send", query).await?;

    for ((entries, copies), missing) in routes(entries).zip(copies).zip(missing) {
        let result = match missing {
            Some(queue) => Err(no_queue(database, &queue)),
            None if copies == 0 => Ok(Accepted::NoSubscriber),
            None => Ok(Accepted::Stored),
        };
        entries.iter().for_each(|entry| results.record(entry, result.clone()));
    }
    Ok(())
}

fn entries(batch: &[Outgoing]) -> Vec<Entry<'_>> {
    let entry = |(place, message)| Entry { route: Target::of(message), place, message };
    batch.iter().enumerate().map(entry).collect()
}

fn no_queue(database: &Database, queue: &str) -> BrokerError {
    BrokerError::missing(format_args!(
        "cannot send at {}: the queue `{queue}` does not exist; start its endpoint",
        database.address()
    ))
}

fn routes<'a, 'm>(entries: &'a [Entry<'m>]) -> impl Iterator<Item = &'a [Entry<'m>]> {
    entries.chunk_by(|a, b| a.route == b.route)
}

/// `entries` are sorted by route.
fn query(sql: &'static str, entries: &[Entry<'_>]) -> Query {
    let first_place = entries.iter().map(|entry| entry.place).min().unwrap_or_default();
    let routes: Vec<_> = routes(entries).collect();
    let targets = routes.iter().map(|entries| match entries[0].route {
        Target::Queue(endpoint) => (Some(endpoint), None),
        Target::SubscribersOf(event) => (None, Some(event)),
    });
    let ends = routes.iter().scan(0, |end, entries| {
        *end += entries.len() as i32;
        Some(*end)
    });
    let dues = entries.iter().map(|entry| due_at(entry.message.due, entry.place - first_place));
    let envelopes = entries.iter().map(|entry| &entry.message.envelope);
    sqlx::query(sql)
        .bind(targets.clone().map(|(endpoint, _)| endpoint.map(names::queue_of)).bind_iter())
        .bind(targets.map(|(_, event)| event).bind_iter())
        .bind(ends.bind_iter())
        .bind(dues.clone().map(|(time, _)| time).bind_iter())
        .bind(dues.map(|(_, delay)| delay).bind_iter())
        .bind(envelopes.clone().map(|envelope| Jsonb(&envelope.body)).bind_iter())
        .bind(envelopes.map(SpelledHeaders).bind_iter())
}

impl<'a> Target<'a> {
    fn of(message: &'a Outgoing) -> Self {
        match &message.destination {
            Destination::Queue(endpoint) | Destination::Inbox(endpoint) => Self::Queue(endpoint),
            Destination::Subscribers => {
                Self::SubscribersOf(message.envelope.message_type().unwrap_or_default())
            }
        }
    }
}
