//! What a program with only a Redis client sees, as the book describes it.

use std::collections::HashMap;
use std::time::Duration;

use busway::Headers;
use busway::transport::{
    Admin, Outcome, ReceiverOptions, Remedy, Settlement, Successor, Transport,
};
use redis::cmd;

use crate::fixture::{Job, LONG, STREAM, Seen, bus, declared};
use crate::server::Server;

type Entries = Vec<(String, HashMap<Vec<u8>, Vec<u8>>)>;

const BOOK: &str = include_str!("../../../../book/src/transports/redis.md");

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_foreign_program_publishes_in_one_call_either_way() {
    let server = Server::start("").await;
    let (bus, first, second) = (bus(&server.url()).await, Seen::default(), Seen::default());
    let _worker = bus.start([first.endpoint("first"), second.endpoint("second")]).await.unwrap();

    let script = BOOK.split("```lua").nth(1).unwrap().split("```").next().unwrap();
    assert_eq!(server.call::<u32>(cmd("EVAL").arg(script).arg((0, "busway", "Tick", 0))), 2);
    let identity: String = server.ask("GET busway:identity");
    server.run(&format!("XADD busway:{{waiting.{identity}}}:queue * type Tick body 1"));

    first.all_of(0..2).await;
    second.all_of(0..2).await;
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_foreign_consumer_reads_plain_fields() {
    let server = Server::start("").await;
    bus(&server.url()).await.send(Job(7)).header("tenant", "acme").await.unwrap();

    let mut read: Vec<(String, Entries)> =
        server.ask(&format!("XREADGROUP GROUP busway me STREAMS {STREAM} >"));
    let (_, fields) = read.remove(0).1.remove(0);
    for (name, value) in [("type", "Job"), ("tenant", "acme"), ("body", "7")] {
        assert_eq!(fields[name.as_bytes()], value.as_bytes());
    }
}

/// Takes the one message in `jobs` through a retry, the dead letters and a replay, and gives the
/// headers that it then has.
async fn copy_every_way(server: &Server) -> Headers {
    let transport = declared(&server.url()).await;
    let receiver = transport.receiver("jobs", ReceiverOptions::new(LONG)).await.unwrap();
    let stamp = Headers::from_iter([("busway-attempts", "1")]);
    let retry = Successor::Retry { after: Duration::from_millis(1), stamp: stamp.clone() };
    for successor in [retry, Successor::Dead { stamp }] {
        let delivery = receiver.wait(1, Duration::from_secs(60)).await.unwrap().remove(0);
        let original = Box::new(delivery.envelope);
        let outcome = Outcome::Replace { original, successors: vec![successor] };
        receiver.settle(&[Settlement::new(delivery.receipt.clone(), outcome)]).await.unwrap();
    }
    let mut letters = transport.dead_letters("jobs").await.unwrap();
    let receipt = letters.next(1).await.unwrap()[0].receipt.clone();
    letters.settle(&[receipt], Remedy::Replay).await.unwrap();
    receiver.fetch(1).await.unwrap().remove(0).envelope.headers
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn copies_keep_fields_that_are_not_text_and_the_first_entrys_id() {
    let server = Server::start("").await;
    let sent: [(&[u8], &[u8]); 3] = [(b"\xff", b"a"), (b"b", b"\0\xfe"), (b"body", b"\xc1\0")];
    let id: String = server.call(cmd("XADD").arg(STREAM).arg("*").arg(&sent[..]));

    copy_every_way(&server).await;
    let (_, fields) = server.ask::<Entries>(&format!("XRANGE {STREAM} - +")).remove(0);
    let expected = sent.into_iter().chain([(&b"id"[..], id.as_bytes())]);
    assert_eq!(fields, expected.map(|(name, value)| (name.to_vec(), value.to_vec())).collect());
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn copies_keep_more_fields_than_a_script_can_pass() {
    let server = Server::start("").await;
    let mut sent: Headers = (0..5000).map(|number| (number.to_string(), "x")).collect();
    sent.push("id", "1");
    let fields: Vec<_> = sent.iter().chain([("body", "0")]).collect();
    server.call::<()>(cmd("XADD").arg(STREAM).arg("*").arg(fields));

    assert!(copy_every_way(&server).await.iter().eq(sent.iter()));
}
