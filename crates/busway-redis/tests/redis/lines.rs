//! How a store keeps its lines.

use busway::store::GroupedEntry;
use busway::{Envelope, Headers};
use busway_redis::RedisStore;
use busway_test::conformance::StoreExt;

use crate::fixture::{LONG, finish};
use crate::order::{counts, numbers};
use crate::server::Server;

const FIRSTS: &str = "busway:{lines.l}:queue";

async fn start() -> (Server, RedisStore) {
    let server = Server::start("").await;
    let store = RedisStore::connect(&server.url()).await.unwrap();
    (server, store)
}

/// Numbered messages, dealt over so many lines.
fn dealt(messages: u32, lines: u32) -> Vec<GroupedEntry> {
    let keyed = |number: u32| {
        GroupedEntry::new(
            (number % lines).to_string(),
            Envelope { headers: Headers::new(), body: number.to_string().into() },
        )
    };
    (0..messages).map(keyed).collect()
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_list_that_was_never_used_is_empty_and_has_no_keys() {
    let (server, store) = start().await;
    assert_eq!(counts(store.depth_of_grouped("l").await.unwrap()), [0; 3]);
    assert_eq!(server.ask::<u32>("DBSIZE"), 0);
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn large_messages_move_up_in_several_calls() {
    let (server, store) = start().await;
    let mut messages = dealt(8, 4);
    messages[4..].iter_mut().for_each(|it| it.envelope.body = vec![0; 1 << 20].into());
    store.append("l", &messages).await.unwrap();
    let receiver = store.open_grouped("l", LONG).await.unwrap();
    let firsts = receiver.fetch(9).await.unwrap();
    server.run("CONFIG RESETSTAT");
    finish(&*receiver, &firsts).await;
    assert!(server.info("cmdstat_eval").starts_with("calls=4,"));
    assert_eq!(server.ask::<u32>(&format!("XLEN {FIRSTS}")), 4);
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn lines_go_on_after_their_stream_or_all_keys_are_deleted() {
    let (server, store) = start().await;
    let receiver = store.open_grouped("l", LONG).await.unwrap();
    store.append("l", &dealt(1800, 600)).await.unwrap();
    let gone = receiver.fetch(10).await.unwrap();
    server.run(&format!("DEL {FIRSTS}"));
    finish(&*receiver, &gone).await;
    for expected in [600..1200, 1200..1800] {
        let found = receiver.fetch(2000).await.unwrap();
        let mut numbers = numbers(&found);
        numbers.sort_unstable();
        assert_eq!(numbers, Vec::from_iter(expected));
        finish(&*receiver, &found).await;
    }
    assert_eq!(server.ask::<Vec<String>>("KEYS *{*"), [FIRSTS]);

    server.run("FLUSHALL");
    assert!(receiver.fetch(1).await.unwrap().is_empty());
    store.append("l", &dealt(1, 1)).await.unwrap();
    assert_eq!(numbers(&receiver.wait(1, LONG).await.unwrap()), [0]);
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_full_server_takes_a_batch_only_for_a_list_that_has_run_dry() {
    let (server, store) = start().await;
    server.run("CONFIG SET maxmemory 1");
    let receiver = store.open_grouped("l", LONG).await.unwrap();
    for _ in 0..2 {
        store.append("l", &dealt(300, 300)).await.unwrap();
        assert!(store.append("l", &dealt(1, 1)).await.unwrap_err().to_string().contains("full"));
        let found = receiver.fetch(999).await.unwrap();
        assert_eq!(found.len(), 300);
        finish(&*receiver, &found).await;
    }
}

mod slow {
    use super::*;

    #[tokio::test]
    #[ignore = "needs REDIS_URL"]
    async fn a_line_of_a_million_is_served_from_its_front() {
        let (_server, store) = start().await;
        store.append("l", &dealt(1_000_000, 1)).await.unwrap();
        let receiver = store.open_grouped("l", LONG).await.unwrap();
        for number in 0..1000 {
            let found = receiver.fetch(9).await.unwrap();
            assert_eq!(numbers(&found), [number]);
            finish(&*receiver, &found).await;
        }
        assert_eq!(counts(store.depth_of_grouped("l").await.unwrap()), [999_000, 0, 0]);
    }

    #[tokio::test]
    #[ignore = "needs REDIS_URL"]
    async fn a_hundred_thousand_lines_of_one_leave_nothing() {
        let (server, store) = start().await;
        store.append("l", &dealt(100_000, 100_000)).await.unwrap();
        let receiver = store.open_grouped("l", LONG).await.unwrap();
        for first in (0..100_000).step_by(500) {
            let found = receiver.fetch(500).await.unwrap();
            assert_eq!(numbers(&found), Vec::from_iter(first..first + 500));
            finish(&*receiver, &found).await;
        }
        assert_eq!(server.ask::<Vec<String>>("KEYS *{*"), [FIRSTS]);
        assert_eq!(server.ask::<u32>(&format!("XLEN {FIRSTS}")), 0);
    }
}
