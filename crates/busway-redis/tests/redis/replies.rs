//! Requests, and the lists that carry their replies.

use std::time::Duration;

use busway::prelude::*;
use busway::transport::{Access, Destination, Due, Outgoing, Receiver, ReceiverOptions, Transport};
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

fn reply(to: Uuid, body: Vec<u8>) -> Outgoing {
    let envelope = Envelope { headers: Headers::new(), body: body.into() };
    Outgoing::new(Destination::Inbox(to.to_string().as_str().into()), Due::Now, envelope)
}

async fn open_inbox(transport: &dyn Transport, address: Uuid) -> Box<dyn Receiver> {
    let options = ReceiverOptions::new(LONG).with_access(Access::Inbox);
    transport.receiver(&address.to_string(), options).await.unwrap()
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
    let inbox = open_inbox(&transport, address).await;
    let replies: Vec<_> = (0..6).map(|byte| reply(address, vec![byte; 8 << 20])).collect();
    assert!(transport.send(&replies, None).await.iter().all(Result::is_ok));

    let mut received = Vec::new();
    while received.len() < replies.len() {
        received.extend(inbox.wait(9, LONG).await.unwrap().into_iter().map(|it| it.envelope));
    }
    assert!(received.iter().eq(replies.iter().map(|reply| &reply.envelope)));
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_reply_to_a_caller_that_is_gone_expires() {
    let server = Server::start("").await;
    let (transport, address) = (declared(&server.url()).await, Uuid::now_v7());
    let inbox = open_inbox(&transport, address).await;
    tokio::select! {
        _ = inbox.wait(9, LONG) => panic!("nothing was sent"),
        () = until("it blocks", || server.info("blocked_clients") == "1") => drop(inbox),
    }
    until("its connection closes", || server.info("blocked_clients") == "0").await;

    transport.send(&[reply(address, vec![])], None).await.remove(0).unwrap();
    assert!((1..=30).contains(&server.ask::<i64>(&format!("TTL busway:replies:{address}"))));
}

mod slow {
    use super::*;

    #[tokio::test]
    #[ignore = "needs REDIS_URL"]
    async fn a_silent_server_ends_a_receive() {
        let server = Server::start("").await;
        let inbox = open_inbox(&declared(&server.url()).await, Uuid::now_v7()).await;
        server.run("CLIENT PAUSE 120000");
        let ended =
            tokio::time::timeout(Duration::from_secs(60), inbox.wait(9, LONG)).await.unwrap();
        assert!(ended.unwrap_err().to_string().contains("silent"));
    }
}
