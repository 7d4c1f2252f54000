//! Requests, and the lists that carry their replies.

use std::time::Duration;

use busway::prelude::*;
use busway::transport::{Reply, Transport};
use busway::{Envelope, Headers};
use futures_util::future::try_join_all;
use uuid::Uuid;

use crate::fixture::{LONG, bus, declared, until};
use crate::server::Server;

#[derive(Serialize, Deserialize, Command)]
#[message(to = "filler", reply = String)]
pub(crate) struct Fill(pub(crate) usize);

pub(crate) fn filler() -> Endpoint {
    Endpoint::new("filler").poll(LONG).handle(|Fill(size): Fill| async move { "x".repeat(size) })
}

fn reply(to: Uuid, body: Vec<u8>) -> Reply {
    Reply { to, envelope: Envelope { headers: Headers::new(), body: body.into() } }
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn each_request_gets_its_reply_also_after_a_reconnection_and_no_key_stays() {
    let server = Server::start("").await;
    let bus = bus(&server.url()).await;
    let _worker = bus.start(filler()).await.unwrap();
    let requests = (0..300).map(|size| bus.request(Fill(size)).into_future());
    assert!(try_join_all(requests).await.unwrap().iter().map(String::len).eq(0..300));

    let popper = || {
        let clients: String = server.ask("CLIENT LIST");
        let line = clients.lines().find(|line| line.contains("cmd=blmpop")).unwrap();
        line.split(['=', ' ']).nth(1).unwrap().to_owned()
    };
    server.run(&format!("CLIENT KILL ID {}", popper()));
    assert_eq!(bus.request(Fill(2)).await.unwrap(), "xx");
    assert!(server.ask::<Vec<String>>("KEYS busway:replies:*").is_empty());
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_burst_of_the_largest_replies_arrives_whole() {
    let server = Server::start("").await;
    let (transport, address) = (declared(&server.url()).await, Uuid::now_v7());
    let mut inbox = transport.inbox(address).await.unwrap();
    let replies: Vec<_> = (0..6).map(|byte| reply(address, vec![byte; 8 << 20])).collect();
    transport.send_replies(&replies).await.unwrap();

    let mut received = Vec::new();
    while received.len() < replies.len() {
        received.extend(inbox.receive().await.unwrap());
    }
    assert!(received.iter().eq(replies.iter().map(|reply| &reply.envelope)));
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_reply_to_a_caller_that_is_gone_expires() {
    let server = Server::start("").await;
    let (transport, address) = (declared(&server.url()).await, Uuid::now_v7());
    let mut inbox = transport.inbox(address).await.unwrap();
    tokio::select! {
        _ = inbox.receive() => panic!("nothing was sent"),
        () = until("it blocks", || server.info("blocked_clients") == "1") => drop(inbox),
    }
    until("its connection closes", || server.info("blocked_clients") == "0").await;

    transport.send_replies(&[reply(address, vec![])]).await.unwrap();
    assert!((1..=30).contains(&server.ask::<i64>(&format!("TTL busway:replies:{address}"))));
}

mod slow {
    use super::*;

    #[tokio::test]
    #[ignore = "needs REDIS_URL"]
    async fn a_silent_server_ends_a_receive() {
        let server = Server::start("").await;
        let mut inbox = declared(&server.url()).await.inbox(Uuid::now_v7()).await.unwrap();
        server.run("CLIENT PAUSE 120000");
        let ended = tokio::time::timeout(Duration::from_secs(60), inbox.receive()).await.unwrap();
        assert!(ended.unwrap_err().to_string().contains("silent"));
    }
}
