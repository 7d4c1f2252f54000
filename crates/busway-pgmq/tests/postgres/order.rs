use std::sync::Arc;
use std::time::Duration;

use busway::envelope::header;
use busway::prelude::*;
use busway::store::{GroupedEntry, Store};
use busway::transport::{
    BrokerErrorKind, Destination, Outcome, Outgoing, ReceiverOptions, Setup, Successor, Transport,
};
use busway::{Headers, MemoryTransport};
use busway_postgres::PostgresStore;
use busway_test::conformance::StoreExt;
use tokio::sync::mpsc;

use crate::support::*;

/// An ordered endpoint whose every tenth job fails once. It reports jobs as they succeed.
fn ordered() -> (Endpoint, mpsc::UnboundedReceiver<u64>) {
    let (done, jobs) = mpsc::unbounded_channel();
    let handler = move |Job(number): Job, ctx: Context| {
        let fails = number % 10 == 0 && ctx.attempt() == 1;
        std::future::ready(if fails { Err("not yet") } else { done.send(number).or(Err("gone")) })
    };
    let endpoint = Endpoint::new("jobs").handle(handler).ordered().poll(HOUR);
    (endpoint.retry(Ladder::new([Duration::from_millis(5)])), jobs)
}

async fn expect(jobs: &mut mpsc::UnboundedReceiver<u64>, numbers: impl Iterator<Item = u64>) {
    for number in numbers {
        assert_eq!(in_time(jobs.recv()).await, Some(number));
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn an_ordered_endpoint_begins_with_what_ordinary_receivers_hold_or_left() {
    let database = TestDatabase::new().await;
    let (transport, holder) = database.jobs().await;
    let bus = database.bus().await;
    bus.send_all((0..100).map(Job)).partition_key("one").await.unwrap();
    let lapsing =
        transport.receiver("jobs", ReceiverOptions::new(Duration::from_millis(1))).await.unwrap();
    assert_eq!(holder.fetch(10).await.unwrap().len(), 10);
    assert_eq!(lapsing.fetch(10).await.unwrap().len(), 10);

    let (endpoint, mut jobs) = ordered();
    let _worker = bus.start(endpoint).await.unwrap();

    expect(&mut jobs, 0..100).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_line_that_ends_while_a_transaction_appends_to_it_strands_nothing() {
    let database = TestDatabase::new().await;
    let store = PostgresStore::from_pool(database.pool.clone());
    let bus = Bus::builder(MemoryTransport::new()).store(store).await.unwrap();
    let (endpoint, mut jobs) = ordered();
    let _worker = bus.start(endpoint).await.unwrap();

    let mut open = database.pool.begin().await.unwrap();
    bus.send_all((50..100).map(Job)).partition_key("one").in_tx(&mut open).await.unwrap();
    let mut later = database.pool.begin().await.unwrap();
    bus.send_all((0..50).map(Job)).partition_key("one").in_tx(&mut later).await.unwrap();
    later.commit().await.unwrap();
    expect(&mut jobs, 0..50).await;

    open.commit().await.unwrap();
    expect(&mut jobs, 50..100).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn successors_keep_their_place_in_line_and_headers_that_jsonb_refuses() {
    let database = TestDatabase::new().await;
    let store: Arc<dyn Store> = database.transport().await.store().unwrap();
    store.prepare(Setup::Create).await.unwrap();
    let keyed = |body| GroupedEntry::new("one".into(), job(body).envelope);
    let receiver = store.open_grouped("list", HOUR).await.unwrap();
    store.append("list", &[keyed("first"), keyed("second")]).await.unwrap();

    let first = take(&*receiver).await.remove(0);
    let retry = |copy| Successor::Retry {
        after: Duration::ZERO,
        stamp: Headers::from_iter([("copy", copy)]),
    };
    let successors = vec![retry("a\0"), retry("b"), retry("c")];
    let original = Box::new(first.envelope.clone());
    settle(&*receiver, &first, Outcome::Replace { original, successors }).await;
    assert_eq!(store.depth_of_grouped("list").await.unwrap().ready, 4);

    for copy in [Some("a\0"), Some("b"), Some("c"), None] {
        let released = take(&*receiver).await.remove(0);
        settle(&*receiver, &released, Outcome::Release).await;
        let head = take(&*receiver).await.remove(0);
        assert_eq!((head.envelope.headers.get("copy"), head.redeliveries), (copy, 0));
        settle(&*receiver, &head, Outcome::Done).await;
    }
    assert_eq!(store.depth_of_grouped("list").await.unwrap().ready, 0);
}

fn keyed_job(key: &str, body: &str) -> Outgoing {
    let mut job = job(body);
    job.envelope.headers.set(header::PARTITION_KEY, key);
    job
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_refused_message_holds_back_the_later_ones_with_its_key() {
    let database = TestDatabase::new().await;
    let (transport, receiver) = database.jobs().await;
    assert!(transport.capabilities().keeps_key_order);

    // Busway refuses the first itself, and the server the second.
    for refused in ["{", "1e999999"] {
        let batch = [("a", "1"), ("a", refused), ("b", "2"), ("a", "3"), ("a", "}"), ("b", "4")];
        let results = transport.send(&batch.map(|(key, body)| keyed_job(key, body)), None).await;

        let errors = Vec::from_iter(results.into_iter().map(|sent| Some(sent.err()?.to_string())));
        let cause = errors[1].as_deref();
        let errors = Vec::from_iter(errors.iter().map(Option::as_deref));
        assert_eq!(errors, [None, cause, None, cause, cause, None]);
        let stored = take(&*receiver).await.into_iter().map(|delivery| delivery.envelope.body);
        assert_eq!(Vec::from_iter(stored), ["1", "2", "4"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn an_event_that_lacks_a_queue_holds_back_later_events_of_other_types() {
    let database = TestDatabase::new().await;
    let (transport, receiver) = database.jobs().await;
    database.run("SELECT busway.declare_queue('jobs', '{Placed, Paid}')").await;
    database.run("SELECT busway.declare_queue('audit', '{Paid}'), pgmq.drop_queue('audit')").await;
    let event = |(key, name, body)| {
        let mut event = keyed_job(key, body).to(Destination::Subscribers);
        event.envelope.headers.set(header::TYPE, name);
        event
    };

    let batch =
        [("a", "Placed", "1"), ("a", "Paid", "2"), ("a", "Placed", "3"), ("b", "Placed", "4")];
    let results = transport.send(&batch.map(event), None).await;

    let failures = Vec::from_iter(results.into_iter().map(|sent| Some(sent.err()?.kind())));
    let missing = Some(BrokerErrorKind::Missing);
    assert_eq!(failures, [None, missing, missing, None]);
    let stored = take(&*receiver).await.into_iter().map(|delivery| delivery.envelope.body);
    assert_eq!(Vec::from_iter(stored), ["1", "4"]);
}
