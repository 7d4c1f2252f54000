use busway_core::store::Connection;
use busway_core::transport::{Accepted, BrokerError, BrokerErrorKind, Destination, Outgoing};
use busway_postgres::database::{
    Database, JsonHeaders, Jsonb, Lane, Query, STATEMENT_BYTES, due_at, statements,
};
use busway_postgres::sqlx::{self, postgres::PgBindIterExt};

use crate::{body, names};

type Sent = Result<Accepted, BrokerError>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Route<'a> {
    Queue(&'a str),
    SubscribersOf(&'a str),
}

#[derive(Clone, Copy)]
struct Entry<'a> {
    route: Route<'a>,
    /// Its place in the batch.
    place: usize,
    message: &'a Outgoing,
}

pub(crate) async fn send(database: &Database, batch: &[Outgoing]) -> Vec<Sent> {
    let mut results = Vec::with_capacity(batch.len());
    let mut entries = Vec::with_capacity(batch.len());
    for (place, message) in batch.iter().enumerate() {
        let checked = body::check(&message.envelope.body);
        if checked.is_ok() {
            entries.push(Entry { route: Route::of(message), place, message });
        }
        results.push(checked.map(|()| Accepted::Stored));
    }

    let mut parts = Vec::from_iter((!entries.is_empty()).then_some(&mut entries[..]));
    while let Some(part) = parts.pop() {
        let bytes: usize = part.iter().map(|entry| entry.message.envelope.size()).sum();
        if bytes <= STATEMENT_BYTES || part.len() == 1 {
            match store(database, part, &mut results).await {
                Ok(()) => continue,
                // The server does not say which message it refused, so halving finds out.
                Err(error) if error.kind() == BrokerErrorKind::Refused && part.len() > 1 => {}
                Err(error) => {
                    part.iter().for_each(|entry| results[entry.place] = Err(error.clone()));
                    continue;
                }
            }
        }
        part.sort_unstable_by_key(|entry| entry.place);
        let (first, second) = part.split_at_mut(part.len() / 2);
        parts.extend([second, first]);
    }
    results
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
        let entry = |(place, message)| Entry { route: Route::of(message), place, message };
        let mut entries: Vec<_> = part.iter().enumerate().map(entry).collect();
        entries.sort_by_key(|entry| entry.route);
        let (missing,): (Vec<Option<String>>,) =
            database.join(connection, "send", || query(SQL, &entries)).await?;
        if let Some(queue) = missing.iter().flatten().next() {
            return Err(no_queue(database, queue));
        }
    }
    Ok(())
}

/// Stores `entries` in one statement, and writes down what became of each.
async fn store(
    database: &Database,
    entries: &mut [Entry<'_>],
    results: &mut [Sent],
) -> Result<(), BrokerError> {
    entries.sort_unstable_by_key(|entry| (entry.route, entry.place));
    let query = query("CALL busway.send_batch($1, $2, $3, $4, $5, $6, $7)", entries);
    let (copies, missing): (Vec<i32>, Vec<Option<String>>) =
        database.row(Lane::Writes, "send", query).await?;

    for ((entries, copies), missing) in routes(entries).zip(copies).zip(missing) {
        let result = match missing {
            Some(queue) => Err(no_queue(database, &queue)),
            None if copies == 0 => Ok(Accepted::NoSubscriber),
            None => Ok(Accepted::Stored),
        };
        entries.iter().for_each(|entry| results[entry.place] = result.clone());
    }
    Ok(())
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
        Route::Queue(endpoint) => (Some(endpoint), None),
        Route::SubscribersOf(event) => (None, Some(event)),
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
        .bind(envelopes.map(|envelope| JsonHeaders(&envelope.headers)).bind_iter())
}

impl<'a> Route<'a> {
    fn of(message: &'a Outgoing) -> Self {
        match &message.destination {
            Destination::Queue(endpoint) => Self::Queue(endpoint),
            Destination::Subscribers => {
                Self::SubscribersOf(message.envelope.message_type().unwrap_or_default())
            }
        }
    }
}
