//! Finding what a bus has left in the store, and moving it to another.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use busway::store::{Keyed, Lines, Store, WaitingChange};
use busway::transport::{Delivery, Due, Outcome, Receiver, Settlement, Successor};
use busway::{Envelope, Headers};
use busway_redis::RedisStore;

use crate::fixture::{LONG, finish};
use crate::order::{counts, numbers};
use crate::server::Server;

const OLD: &str = "amqp://old:5672/[shop]";
const NEW: &str = "memory:shop";

fn numbered(number: u32) -> Envelope {
    let headers = Headers::from_iter([("id", number.to_string())]);
    Envelope { headers, body: number.to_string().into() }
}

fn add(key: Option<&str>, due: Due, number: u32) -> WaitingChange {
    WaitingChange::Add { key: key.map(Into::into), due, envelope: numbered(number) }
}

fn second(number: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(number)
}

async fn ticks(store: &RedisStore, bus: &str, at: u64) -> bool {
    let tick =
        WaitingChange::Tick { name: "report".into(), tick: second(at), envelope: numbered(0) };
    store.change_waiting(bus, &[tick]).await.unwrap()[0]
}

async fn replace(receiver: &dyn Receiver, delivery: &Delivery, successor: Successor) {
    let original = Box::new(delivery.envelope.clone());
    let outcome = Outcome::Replace { original, successors: vec![successor] };
    receiver.settle(&[Settlement { receipt: delivery.receipt, outcome }]).await.unwrap();
}

async fn backlogs(store: &RedisStore) -> Vec<(String, u64)> {
    store.backlogs().await.unwrap().into_iter().map(|it| (it.bus, it.messages)).collect()
}

/// `forget` deletes the set of the lists' names, which version 0.1 did not write.
pub(crate) async fn everything_moves(url: &str, forget: impl Fn()) {
    let store = RedisStore::connect(url).await.unwrap();
    let mut changes: Vec<_> = (0..5).map(|number| add(None, Due::Now, number)).collect();
    changes
        .extend([("kept", 10), ("both", 11)].map(|(key, n)| add(Some(key), Due::After(LONG), n)));
    store.change_waiting(OLD, &changes).await.unwrap();
    store.change_waiting(NEW, &[add(Some("both"), Due::After(LONG * 2), 12)]).await.unwrap();
    assert!(!ticks(&store, OLD, 100).await);
    let due =
        store.scheduled(OLD, 9).await.unwrap().iter().find(|it| it.key == "kept").unwrap().due;

    // The relay dies with the first in its hands, having finished one and parked another.
    let relay = store.waiting(OLD, LONG).await.unwrap();
    let held = relay.fetch(3).await.unwrap();
    finish(&*relay, &held[1..2]).await;
    replace(&*relay, &held[2], Successor::Dead { stamp: Headers::new() }).await;

    // Of three lines, one waits for a retry and one has its first message held.
    let keyed = |number: u32| Keyed { key: (number % 3).to_string(), envelope: numbered(number) };
    let (old_lines, new_lines) = (format!("{OLD}/jobs"), format!("{NEW}/jobs"));
    store.append(&old_lines, &Vec::from_iter((0..30).map(keyed))).await.unwrap();
    let worker = store.receiver(&old_lines, LONG).await.unwrap();
    let firsts = worker.fetch(2).await.unwrap();
    replace(&*worker, &firsts[0], Successor::Retry { after: LONG, stamp: Headers::new() }).await;

    forget();
    assert_eq!(backlogs(&store).await, [(OLD.to_owned(), 36), (NEW.to_owned(), 1)]);
    let mut steps = Vec::new();
    while steps.last() != Some(&0) {
        steps.push(store.move_backlog(OLD, NEW, 4).await.unwrap());
    }
    assert!(steps.iter().sum::<usize>() == 36 && steps.iter().all(|step| *step <= 4), "{steps:?}");
    assert_eq!(backlogs(&store).await, [(NEW.to_owned(), 36)]);

    let relay = store.waiting(NEW, LONG).await.unwrap();
    assert_eq!(numbers(&relay.fetch(9).await.unwrap()), [0, 3, 4]);
    assert_eq!(numbers(&store.parked(NEW).await.unwrap().next(9).await.unwrap()), [2]);
    let [kept, both] = &store.scheduled(NEW, 9).await.unwrap()[..] else { panic!("two keys") };
    assert_eq!((kept.due, &kept.envelope, &both.envelope), (due, &numbered(10), &numbered(12)));
    assert!(ticks(&store, NEW, 101).await);

    let worker = store.receiver(&new_lines, LONG).await.unwrap();
    for round in 0..10 {
        let found = worker.fetch(9).await.unwrap();
        let mut found_numbers = numbers(&found);
        found_numbers.sort_unstable();
        assert_eq!(found_numbers, [round * 3 + 1, round * 3 + 2]);
        finish(&*worker, &found).await;
    }
    assert_eq!(counts(store.depth(&new_lines).await.unwrap()), [9, 0, 1]);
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
    store.change_waiting(OLD, &[add(None, Due::Now, 0)]).await.unwrap();
    server.run("DEL s[h]op:lists");
    server.run("DEBUG POPULATE 60000");
    while server.ask::<Vec<String>>("HVALS s[h]op:scans") != ["done"] {
        store.backlogs().await.unwrap();
    }

    server.run("CONFIG RESETSTAT");
    store.change_waiting(NEW, &[add(None, Due::Now, 1)]).await.unwrap();
    assert_eq!(backlogs(&store).await, [(OLD.to_owned(), 1), (NEW.to_owned(), 1)]);
    assert_eq!(server.info("cmdstat_scan"), "");
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn only_an_edited_rule_moves_the_latest_tick() {
    let server = Server::start("").await;
    let store = RedisStore::connect(&server.url()).await.unwrap();
    let record = async |rule, latest| {
        store.record_rule(NEW, "report", rule, second(latest)).await.unwrap();
    };
    assert!(!ticks(&store, NEW, 100).await);
    for latest in [200, 300] {
        record("at 17", latest).await;
        assert!(ticks(&store, NEW, latest).await);
    }
    record("at 19", 400).await;
    assert!(!ticks(&store, NEW, 400).await);
    record("at 18", 350).await;
    assert!(!ticks(&store, NEW, 400).await);
    assert!(ticks(&store, NEW, 401).await);
}
