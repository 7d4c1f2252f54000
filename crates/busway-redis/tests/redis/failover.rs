//! Replicas, with and without Sentinel.

use busway::prelude::*;
use busway::transport::{BrokerErrorKind, Due};
use redis::{Value, cmd};

use crate::fixture::{Job, STREAM, bus, declared, send_one, until, until_async, working};
use crate::server::Server;

async fn send_once_possible(bus: &Bus, number: u32) {
    until_async("a send succeeds", async || bus.send(Job(number)).await.is_ok()).await;
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_send_is_confirmed_only_once_the_replicas_have_it() {
    let primary = Server::start("").await;
    let mut replica = Server::replica_of(&primary).await;
    let transport = declared(&format!("{}?replicas=1", primary.url())).await;

    send_one(&transport, Due::Now).await.unwrap();
    assert_eq!(replica.ask::<u32>(&format!("XLEN {STREAM}")), 1);

    replica.kill();
    let error = send_one(&transport, Due::Now).await.unwrap_err();
    assert_eq!(error.kind(), BrokerErrorKind::Unknown);
    assert!(error.to_string().contains("0 of 1"), "{error}");
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn work_moves_on_when_the_sockets_stay_open_on_a_replica() {
    let old = Server::start("").await;
    let new = Server::replica_of(&old).await;
    let (bus, _worker, seen) = working(&format!("{},127.0.0.1:{}", old.url(), new.port())).await;
    bus.send(Job(0)).await.unwrap();
    seen.all_of(0..1).await;

    old.run("FAILOVER");
    until("the roles are swapped", || new.info("role") == "master").await;
    send_once_possible(&bus, 1).await;
    seen.all_of(1..2).await;
}

/// A primary, its replica, their sentinel, and a URL whose first host is no sentinel.
async fn watched_pair() -> (Server, Server, Server, String) {
    let primary = Server::start("").await;
    let replica = Server::replica_of(&primary).await;
    let sentinel = Server::sentinel(&format!(
        "sentinel monitor main 127.0.0.1 {} 1\nsentinel down-after-milliseconds main 2000\n\
         sentinel failover-timeout main 5000",
        primary.port()
    ))
    .await;
    until("the sentinel can promote the replica", || {
        let replicas: Value = sentinel.ask("SENTINEL REPLICAS main");
        format!("{replicas:?}").contains("\"ok\"")
    })
    .await;
    let url =
        format!("redis+sentinel://127.0.0.1:{},127.0.0.1:{}/main", replica.port(), sentinel.port());
    (primary, replica, sentinel, url)
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn sentinel_replaces_a_dead_primary_and_no_confirmed_send_is_lost() {
    let (mut primary, _replica, _sentinel, url) = watched_pair().await;
    let (sender, _worker, seen) = working(&url).await;
    let careful = bus(&format!("{url}?replicas=1")).await;
    careful.send_all((0..100).map(Job)).after(std::time::Duration::from_secs(1)).await.unwrap();

    primary.kill();
    send_once_possible(&sender, 100).await;
    seen.all_of(0..101).await;
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn sends_leave_a_live_primary_once_sentinel_has_replaced_it() {
    let (old, new, sentinel, url) = watched_pair().await;
    let bus = bus(&url).await;
    bus.send(Job(0)).await.unwrap();

    until("the failover starts", || {
        sentinel.try_call::<()>(cmd("SENTINEL").arg("FAILOVER").arg("main")).is_ok()
    })
    .await;
    until("the replica is promoted", || new.info("role") == "master").await;
    let length = || new.ask::<u32>(&format!("XLEN {STREAM}"));
    let before = length();
    until_async("sends reach it", async || bus.send(Job(1)).await.is_ok() && length() > before)
        .await;
    assert_eq!(old.info("role"), "master");
}
