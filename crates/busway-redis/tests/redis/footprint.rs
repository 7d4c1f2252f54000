//! What Busway keeps, opens and asks stays small.

use std::time::Duration;

use busway::transport::{Admin, ReceiverOptions, Transport};
use redis::Value;

use crate::fixture::{Job, LONG, STREAM, Seen, Tick, bus, declared, finish, until, working};
use crate::server::Server;

async fn a_subscriber_that_was_down_catches_up(events: u32) {
    let server = Server::start("").await;
    let (bus, worker, seen) = working(&server.url()).await;
    worker.shutdown().await.unwrap();
    bus.publish_all((0..events).map(Tick)).await.unwrap();

    let _worker = bus.start(seen.endpoint("jobs")).await.unwrap();
    seen.all_of(0..events).await;
    until("the stream is empty", || server.ask::<u32>(&format!("XLEN {STREAM}")) == 0).await;
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_subscriber_that_was_down_gets_every_event_and_leaves_an_empty_stream() {
    a_subscriber_that_was_down_catches_up(10_000).await;
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn one_held_message_does_not_keep_the_finished_ones_behind_it() {
    let server = Server::start("").await;
    let transport = declared(&server.url()).await;
    bus(&server.url()).await.send_all((0..20_000).map(Job)).await.unwrap();
    let receiver = transport.receiver("jobs", ReceiverOptions::new(LONG)).await.unwrap();
    let held = receiver.fetch(1).await.unwrap();

    for left in (0..19).rev().map(|thousands| thousands * 1000 + 999) {
        finish(&*receiver, &receiver.fetch(1000).await.unwrap()).await;
        assert!(server.ask::<u64>(&format!("XLEN {STREAM}")) <= left + 4096);
        let depth = transport.depth("jobs").await.unwrap();
        assert_eq!((depth.ready, depth.in_flight), (left, Some(1)));
    }
    finish(&*receiver, &receiver.fetch(1000).await.unwrap()).await;
    finish(&*receiver, &held).await;
    assert_eq!(server.ask::<u64>(&format!("XLEN {STREAM}")), 0);
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn restarts_leave_no_consumers_behind_and_strand_nothing() {
    let server = Server::start("").await;
    let transport = declared(&server.url()).await;
    let consumers = || server.ask::<Vec<Value>>(&format!("XINFO CONSUMERS {STREAM} busway")).len();

    for number in 0..200 {
        server.run(&format!("XADD {STREAM} * type Job body {number}"));
        let receiver = transport
            .receiver("jobs", ReceiverOptions::new(Duration::from_millis(1)))
            .await
            .unwrap();
        assert!(!receiver.fetch(1000).await.unwrap().is_empty());
        // The others die, with all that they hold.
        if number % 3 == 0 {
            receiver.close().await.unwrap();
        }
        assert!(consumers() < 10);
        tokio::time::sleep(Duration::from_millis(2)).await;
    }

    let last = transport.receiver("jobs", ReceiverOptions::new(LONG)).await.unwrap();
    let all = last.fetch(1000).await.unwrap();
    assert_eq!(all.len(), 200);
    finish(&*last, &all).await;
    last.close().await.unwrap();
    assert_eq!(consumers(), 0);
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn fifty_endpoints_share_all_but_their_blocking_connections() {
    let server = Server::start("").await;
    let (bus, seen) = (bus(&server.url()).await, Seen::default());
    let endpoints: Vec<_> = (0..50).map(|number| seen.endpoint(&format!("e{number}"))).collect();
    let _worker = bus.start(endpoints).await.unwrap();

    until("they and the relay block", || server.info("blocked_clients") == "51").await;
    // Four are shared, and one asks this.
    until("no others are open", || server.info("connected_clients") == "56").await;
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn an_idle_wait_is_one_command() {
    let server = Server::start("").await;
    let receiver =
        declared(&server.url()).await.receiver("jobs", ReceiverOptions::new(LONG)).await.unwrap();
    let poll = Duration::from_millis(300);
    receiver.wait(1, poll).await.unwrap();

    server.run("CONFIG RESETSTAT");
    assert!(receiver.wait(1, poll).await.unwrap().is_empty());
    assert!(server.info("cmdstat_xreadgroup").starts_with("calls=1,"));
    assert_eq!(server.info("cmdstat_eval"), "");
}

mod slow {
    #[tokio::test]
    #[ignore = "needs REDIS_URL"]
    async fn a_subscriber_that_was_down_gets_a_million_events() {
        super::a_subscriber_that_was_down_catches_up(1_000_000).await;
    }
}
