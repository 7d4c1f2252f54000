//! Finding what a bus has left in the store, and moving it to another.

use std::sync::Arc;

use busway::store::{GroupedEntry, List, Store, TimedChange, TimedEntry};
use busway::transport::{
    Admin, Delivery, Due, Outcome, Peek, Receiver, Settlement, Setup, Successor,
};
use busway::{Envelope, Headers, MemoryTransport};
use busway_redis::RedisStore;
use busway_test::conformance::StoreExt;

use crate::fixture::{LONG, finish};
use crate::order::{counts, numbers};
use crate::server::Server;

const OLD: &str = "amqp://old:5672/[shop]";
const NEW: &str = "memory:shop";

fn numbered(number: u32) -> Envelope {
    let headers = Headers::from_iter([("id", number.to_string())]);
    Envelope { headers, body: number.to_string().into() }
}

fn add(key: Option<&str>, due: Due, number: u32) -> TimedChange {
    TimedChange::Add(TimedEntry::new(key.map(Into::into), due, numbered(number)))
}

async fn replace(receiver: &dyn Receiver, delivery: &Delivery, successor: Successor) {
    let original = Box::new(delivery.envelope.clone());
    let outcome = Outcome::Replace { original, successors: vec![successor] };
    receiver.settle(&[Settlement::new(delivery.receipt.clone(), outcome)]).await.unwrap();
}

fn timed(bus: &str) -> List {
    List::Timed(bus.into())
}

async fn backlogs(store: &RedisStore) -> Vec<(String, u64)> {
    let (broker, store) = (Arc::new(MemoryTransport::new()), Arc::new(store.clone()));
    let admin = busway::Admin::connect(broker, Some(store), Setup::Verify).await.unwrap();
    admin.backlogs().await.unwrap().into_iter().map(|it| (it.bus, it.messages)).collect()
}

/// `forget` deletes the set of the lists' names, which version 0.1 did not write.
pub(crate) async fn everything_moves(url: &str, forget: impl Fn()) {
    let store = RedisStore::connect(url).await.unwrap();
    store.prepare(Setup::Create).await.unwrap();
    let mut changes: Vec<_> = (0..5).map(|number| add(None, Due::Now, number)).collect();
    changes
        .extend([("kept", 10), ("both", 11)].map(|(key, n)| add(Some(key), Due::After(LONG), n)));
    store.change_timed(OLD, &changes).await.unwrap();
    store.change_timed(NEW, &[add(Some("both"), Due::After(LONG * 2), 12)]).await.unwrap();
    let due = store
        .peek(&timed(OLD), Peek::first(9))
        .await
        .unwrap()
        .iter()
        .find(|it| it.key == "kept")
        .unwrap()
        .due;

    // The relay dies with the first in its hands, having finished one and parked another.
    let relay = store.open_timed(OLD, LONG).await.unwrap();
    let held = relay.fetch(3).await.unwrap();
    finish(&*relay, &held[1..2]).await;
    replace(&*relay, &held[2], Successor::Dead { stamp: Headers::new() }).await;

    // Of three lines, one waits for a retry and one has its first message held.
    let keyed = |number: u32| GroupedEntry::new((number % 3).to_string(), numbered(number));
    let (old_lines, new_lines) = (format!("{OLD}/jobs"), format!("{NEW}/jobs"));
    store.append(&old_lines, &Vec::from_iter((0..30).map(keyed))).await.unwrap();
    let worker = store.open_grouped(&old_lines, LONG).await.unwrap();
    let firsts = worker.fetch(2).await.unwrap();
    replace(&*worker, &firsts[0], Successor::Retry { after: LONG, stamp: Headers::new() }).await;

    forget();
    assert_eq!(backlogs(&store).await, [(OLD.to_owned(), 36), (NEW.to_owned(), 1)]);
    let mut steps = Vec::new();
    let lines = [&old_lines, &new_lines].map(|name| List::Grouped(name.clone()));
    for [from, to] in [[OLD, NEW].map(timed), lines] {
        while let step @ 1.. = store.move_messages(&from, &to, 4).await.unwrap() {
            steps.push(step);
        }
    }
    assert!(steps.iter().sum::<usize>() == 36 && steps.iter().all(|step| *step <= 4), "{steps:?}");
    assert_eq!(backlogs(&store).await, [(NEW.to_owned(), 36)]);

    let relay = store.open_timed(NEW, LONG).await.unwrap();
    assert_eq!(numbers(&relay.fetch(9).await.unwrap()), [0, 3, 4]);
    assert_eq!(
        numbers(&store.dead_letters(&timed(NEW)).await.unwrap().next(9).await.unwrap()),
        [2]
    );
    let [kept, both] = &store.peek(&timed(NEW), Peek::first(9)).await.unwrap()[..] else {
        panic!("two keys")
    };
    assert_eq!((kept.due, &kept.envelope, &both.envelope), (due, &numbered(10), &numbered(12)));

    let worker = store.open_grouped(&new_lines, LONG).await.unwrap();
    for round in 0..10 {
        let found = worker.fetch(9).await.unwrap();
        let mut found_numbers = numbers(&found);
        found_numbers.sort_unstable();
        assert_eq!(found_numbers, [round * 3 + 1, round * 3 + 2]);
        finish(&*worker, &found).await;
    }
    assert_eq!(counts(store.depth_of_grouped(&new_lines).await.unwrap()), [9, 0, 1]);
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn every_kind_of_message_moves_with_its_key_its_time_and_its_place() {
    let server = Server::start("").await;
    everything_moves(&server.url(), || {
        server.run("DEL busway:lists");
        server.run("CONFIG SET maxmemory 1");
    })
    .await;
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_server_with_many_keys_is_scanned_only_once() {
    let server = Server::start("enable-debug-command local").await;
    let store = RedisStore::connect(&format!("{}?prefix=s[h]op", server.url())).await.unwrap();
    store.change_timed(OLD, &[add(None, Due::Now, 0)]).await.unwrap();
    server.run("DEL s[h]op:lists");
    server.run("DEBUG POPULATE 60000");
    assert_eq!(store.queues().await.unwrap(), [timed(OLD)]);

    server.run("CONFIG RESETSTAT");
    store.change_timed(NEW, &[add(None, Due::Now, 1)]).await.unwrap();
    assert_eq!(backlogs(&store).await, [(OLD.to_owned(), 1), (NEW.to_owned(), 1)]);
    assert_eq!(server.info("cmdstat_scan"), "");
}
