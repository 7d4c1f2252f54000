//! What the tests share.

pub(crate) use std::time::Duration;

pub(crate) use busway::prelude::*;
pub(crate) use busway::store::{Answer, Changes, Record, RecordChange, Store};
pub(crate) use busway::transport::*;
pub(crate) use busway_sqlite::sqlx::{self, Connection as _, Executor, SqliteConnection};
pub(crate) use busway_sqlite::{SqliteStore, SqliteTransport, Tx};
pub(crate) use busway_test::conformance::Fixture;
pub(crate) use tokio::time::{sleep, timeout};

pub(crate) use crate::conformance::File;

pub(crate) type Verdict<T = ()> = Result<T, BoxError>;

pub(crate) const JOBS: &str = "jobs";
pub(crate) const AN_HOUR: Duration = Duration::from_hours(1);
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// A transport on which the queue [`JOBS`] is declared.
pub(crate) async fn open(url: &str) -> Verdict<SqliteTransport> {
    let transport = SqliteTransport::connect(url).await?;
    transport.prepare(Setup::Create).await?;
    transport.declare(&QueueSpec::new(JOBS), Setup::Create).await?;
    Ok(transport)
}

pub(crate) async fn send(
    transport: &SqliteTransport,
    bodies: impl IntoIterator<Item: ToString>,
) -> Result<(), BrokerError> {
    let batch = Vec::from_iter(bodies.into_iter().map(|body| {
        let envelope = busway::Envelope { body: body.to_string().into(), ..Default::default() };
        Outgoing::new(Destination::Queue(JOBS.into()), Due::Now, envelope)
    }));
    transport.send(&batch, None).await.into_iter().try_for_each(|sent| sent.map(drop))
}

pub(crate) async fn reader(on: &SqliteTransport, lease: Duration) -> Verdict<Box<dyn Receiver>> {
    Ok(on.receiver(JOBS, ReceiverOptions::new(lease)).await?)
}

pub(crate) fn bodies(deliveries: &[Delivery]) -> Vec<String> {
    deliveries.iter().map(|it| String::from_utf8_lossy(&it.envelope.body).into()).collect()
}

/// Takes and settles all that is ready, and gives the bodies.
pub(crate) async fn drain(transport: &SqliteTransport) -> Verdict<Vec<String>> {
    let (reader, mut all) = (reader(transport, AN_HOUR).await?, Vec::new());
    loop {
        let taken = reader.fetch(512).await?;
        if taken.is_empty() {
            return Ok(all);
        }
        all.extend(bodies(&taken));
        let done = taken.into_iter().map(|it| Settlement::new(it.receipt, Outcome::Done));
        reader.settle(&Vec::from_iter(done)).await?;
    }
}

/// A connection of the application's that holds the write lock until it is closed.
pub(crate) async fn hold_the_lock(file: &File) -> Verdict<SqliteConnection> {
    let mut connection = file.sql().await?;
    connection.execute("BEGIN IMMEDIATE").await?;
    Ok(connection)
}

pub(crate) async fn number(file: &File, query: &'static str) -> Verdict<i64> {
    Ok(sqlx::query_scalar(query).fetch_one(&mut file.sql().await?).await?)
}

/// Waits until a query gives this number.
pub(crate) async fn until(file: &File, query: &'static str, expected: i64) -> Verdict {
    let look = async {
        while number(file, query).await? != expected {
            sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    };
    timeout(PATIENCE, look).await.map_err(|_| format!("`{query}` never gave {expected}"))?
}

#[track_caller]
pub(crate) fn assert_says<T>(result: Result<T, impl ToString>, words: &str) {
    let said = result.err().map(|error| error.to_string());
    assert!(said.as_ref().is_some_and(|it| it.contains(words)), "no `{words}` in {said:?}");
}
